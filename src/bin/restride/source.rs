//! One tensor in a plan or an input file.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use memmap2::{MmapMut, MmapOptions};
use restride::{Context, DType, Layout, Tensor};
use safetensors::tensor::TensorView;
use zip::ZipArchive;

use crate::constant::Constant;
use crate::dtypes;
use crate::npy::{self, Array};

pub type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub enum Source<'a> {
    Constant(&'a Constant),
    Npy(&'a Path, &'a [u8]),
    /// With the member's index.
    Npz(Archive<'a>, usize),
    /// With its logical shape, if it is packed.
    Safetensors(TensorView<'a>, Option<Vec<usize>>),
    Gguf(Header, &'a [u8]),
    /// Why it cannot be used.
    Unusable(String),
}

/// A tensor, apart from its data.
#[derive(Clone)]
pub struct Header {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub layout: Layout,
    /// The name and shape in the file, if the library lacks that type. The tensor then has its bytes, as unsigned
    /// integers.
    pub foreign: Option<(String, Vec<usize>)>,
    /// The format's name, if its bytes are quantised blocks.
    pub block_format: Option<String>,
}

impl Source<'_> {
    pub fn header(&self) -> Result<Header> {
        match self {
            Self::Constant(Constant { dtype, shape, .. }) => Ok(Header {
                dtype: *dtype,
                shape: shape.clone(),
                layout: Layout::Dense,
                foreign: None,
                block_format: None,
            }),
            Self::Npy(_, bytes) => Ok(Array::parse(bytes, bytes.len())?.header),
            Self::Npz(archive, at) => Ok(npz_header(&mut archive.clone(), *at)?.header),
            Self::Safetensors(view, packed) => safetensors_header(view, packed.as_deref()),
            Self::Gguf(header, _) => Ok(header.clone()),
            Self::Unusable(cause) => Err(anyhow!("{cause}")),
        }
    }

    pub fn upload(&self, gpu: &Context) -> Result<Tensor> {
        let Header { dtype, shape, layout, .. } = self.header()?;
        let bytes = match self {
            Self::Constant(constant) => &constant.bytes[..],
            Self::Safetensors(view, _) => view.data(),
            Self::Gguf(_, data) => *data,
            Self::Npy(path, bytes) => {
                return Array::parse(bytes, bytes.len())?.upload(gpu, map_privately(path)?);
            }
            Self::Npz(archive, at) => {
                let mut archive = archive.clone();
                let (array, mut member) = (npz_header(&mut archive, *at)?, archive.by_index(*at)?);
                let mut file = MmapMut::map_anon(member.size().try_into()?)?;
                member.read_exact(&mut file)?;
                // Reading on to the end is what checks the member's checksum.
                ensure!(member.read(&mut [0])? == 0, "the member is longer than the archive says");
                return array.upload(gpu, file);
            }
            Self::Unusable(_) => &[],
        };
        Ok(gpu.upload_bytes(bytes, dtype, shape, layout)?)
    }
}

fn npz_header(archive: &mut Archive, at: usize) -> Result<Array> {
    let (member, mut start) = (archive.by_index(at)?, Vec::new());
    let len = member.size().try_into()?;
    member.take(npy::MAX_START_BYTES).read_to_end(&mut start)?;
    Array::parse(&start, len)
}

fn safetensors_header(view: &TensorView, packed: Option<&[usize]>) -> Result<Header> {
    let (shape, layout) =
        packed.map_or((view.shape(), Layout::Dense), |shape| (shape, Layout::Packed));
    let stored = view.shape();
    ensure!(
        layout.storage_shape(shape) == stored,
        "{stored:?} is not the storage of a packed {shape:?}"
    );
    if let Some(dtype) = dtypes::from_safetensors(view.dtype()) {
        return Ok(Header {
            dtype,
            shape: shape.to_vec(),
            layout,
            foreign: None,
            block_format: None,
        });
    }
    let (bits, mut shape) = (view.dtype().bitsize(), stored.to_vec());
    let dtype = dtypes::unsigned(bits.div_ceil(8));
    match shape.last_mut() {
        Some(last) if bits < 8 && (*last * bits).is_multiple_of(8) => *last = *last * bits / 8,
        // Rows that do not end on a byte cannot be told apart.
        _ if bits < 8 => shape = vec![view.data().len()],
        _ => {}
    }
    Ok(Header {
        dtype,
        shape,
        layout: Layout::Dense,
        foreign: Some((view.dtype().to_string(), stored.to_vec())),
        block_format: None,
    })
}

/// Changes stay in memory, where they take the place of the file's pages.
#[allow(unsafe_code, reason = "bytes can then be swapped without another copy")]
fn map_privately(path: &Path) -> Result<MmapMut> {
    // SAFETY: the manual asks that inputs not change during a run.
    Ok(unsafe { MmapOptions::new().no_reserve_swap().map_copy(&File::open(path)?) }?)
}
