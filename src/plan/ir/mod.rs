//! What all passes share: the plan's options, its slots of memory, and ranges of those.

mod binding;
mod history;
mod options;
mod slots;
mod words;

pub use binding::Binding;
pub use history::AccessHistory;
pub use options::PlanOptions;
pub use slots::{Owner, SlotTable, TensorSlot};
pub use words::WordTable;
