//! Moves in tiles: transposes, and whatever else has rows too short to move one by one.
//!
//! A move becomes an [`Affine`](affine::Affine) one, gets a [`Tile`](tile::Tile) that makes both sides' runs long,
//! and a [`TileLayout`](layout::TileLayout) in shared memory that avoids conflicts between banks.

mod affine;
mod grid;
mod layout;
pub mod move_tiles;
pub mod shape;
mod tile;
mod tiling;

pub use grid::Grid;
pub use shape::TileBudget;
pub use tile::SECTOR_BYTES;
pub use tiling::{SOURCE_BINDINGS, Tiling, is_coalesced};
