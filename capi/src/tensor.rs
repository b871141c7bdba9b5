//! Tensors and views.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use restride::{DType, Layout, Tensor};

use crate::context::RestrideContext;
use crate::enums::{self, RestrideDType, RestrideLayout};
use crate::raw::{self, RestrideBytes, RestrideInts};
use crate::status::{Failure, RestrideStatus, destroy, give, guard, needed};

/// A tensor in device memory, or a view of one.
pub struct RestrideTensor(pub Tensor);

impl RestrideTensor {
    pub fn new(tensor: Tensor) -> Box<Self> {
        Box::new(Self(tensor))
    }
}

#[repr(C)]
pub struct RestrideTensorInfo {
    struct_size: usize,
    dtype: RestrideDType,
    layout: RestrideLayout,
    rank: u64,
    /// The first 16 axes. Only indices and updates may have more, which are in `further_shape`.
    shape: [i64; 16],
    /// The size of its storage, which a download gives.
    bytes: u64,
    further_shape: [i64; 16],
}

impl RestrideTensorInfo {
    pub fn new(dtype: DType, lengths: &[usize], layout: Layout) -> Self {
        let (mut shape, mut further_shape) = ([0; 16], [0; 16]);
        shape
            .iter_mut()
            .chain(&mut further_shape)
            .zip(lengths)
            .for_each(|(to, &length)| *to = length as i64);
        Self {
            struct_size: 0,
            dtype: enums::number(dtype, enums::DTYPES),
            layout: enums::number(layout, enums::LAYOUTS),
            rank: lengths.len() as u64,
            shape,
            further_shape,
            bytes: layout.storage_shape(lengths).iter().product::<usize>() as u64
                * dtype.size() as u64,
        }
    }
}

/// Copies a tensor's storage to the device: row-major if it is dense, and its texels if it is packed.
#[unsafe(no_mangle)]
pub extern "C" fn restride_tensor_upload(
    context: Option<&RestrideContext>,
    storage: RestrideBytes,
    dtype: RestrideDType,
    shape: RestrideInts,
    layout: RestrideLayout,
    out: Option<&mut MaybeUninit<Box<RestrideTensor>>>,
) -> RestrideStatus {
    give(out, || {
        let context = &needed(context, "context")?.0;
        Ok(RestrideTensor::new(context.upload_bytes(
            storage.get()?,
            enums::dtype(dtype)?,
            shape.convert()?,
            enums::layout(layout)?,
        )?))
    })
}

/// Writes all `size` bytes of a tensor's storage from `offset` on, without reading them. It returns false to give up.
pub type RestrideFill = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        offset: u64,
        data: *mut c_void,
        size: usize,
    ) -> bool,
>;

/// A tensor whose storage `fill` writes straight into mapped memory, as when loading weights from a file. It is called
/// on this thread for each part in order. Each but the last is a multiple of 1 MiB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_tensor_upload_with(
    context: Option<&RestrideContext>,
    fill: RestrideFill,
    user_data: *mut c_void,
    dtype: RestrideDType,
    shape: RestrideInts,
    layout: RestrideLayout,
    out: Option<&mut MaybeUninit<Box<RestrideTensor>>>,
) -> RestrideStatus {
    give(out, || {
        let (context, fill) = (&needed(context, "context")?.0, needed(fill, "fill")?);
        let (dtype, layout) = (enums::dtype(dtype)?, enums::layout(layout)?);
        let tensor = context.upload_with(dtype, shape.convert()?, layout, |offset, part| {
            // SAFETY: the function is the caller's, and the part has that size.
            let is_filled =
                unsafe { fill(user_data, offset, part.as_mut_ptr().cast(), part.len()) };
            is_filled
                .then_some(())
                .ok_or_else(|| Failure::bad(format!("`fill` gave up at byte {offset}")))
        });
        tensor.map(RestrideTensor::new)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_tensor_zeros(
    context: Option<&RestrideContext>,
    dtype: RestrideDType,
    shape: RestrideInts,
    layout: RestrideLayout,
    out: Option<&mut MaybeUninit<Box<RestrideTensor>>>,
) -> RestrideStatus {
    give(out, || {
        let context = &needed(context, "context")?.0;
        Ok(RestrideTensor::new(context.zeros(
            enums::dtype(dtype)?,
            shape.convert()?,
            enums::layout(layout)?,
        )?))
    })
}

/// A tensor with unspecified contents. This needs no queue.
#[unsafe(no_mangle)]
pub extern "C" fn restride_tensor_allocate(
    context: Option<&RestrideContext>,
    dtype: RestrideDType,
    shape: RestrideInts,
    layout: RestrideLayout,
    out: Option<&mut MaybeUninit<Box<RestrideTensor>>>,
) -> RestrideStatus {
    give(out, || {
        let context = &needed(context, "context")?.0;
        Ok(RestrideTensor::new(context.allocate(
            enums::dtype(dtype)?,
            shape.convert()?,
            enums::layout(layout)?,
        )?))
    })
}

/// A view of the elements from `start` on.
#[unsafe(no_mangle)]
pub extern "C" fn restride_tensor_window(
    tensor: Option<&RestrideTensor>,
    start: RestrideInts,
    shape: RestrideInts,
    out: Option<&mut MaybeUninit<Box<RestrideTensor>>>,
) -> RestrideStatus {
    give(out, || {
        Ok(RestrideTensor::new(
            needed(tensor, "tensor")?.0.window(start.convert()?, shape.convert()?)?,
        ))
    })
}

/// A view of a dense, contiguous tensor. The offset and the strides count elements.
#[unsafe(no_mangle)]
pub extern "C" fn restride_tensor_strided(
    tensor: Option<&RestrideTensor>,
    offset: usize,
    shape: RestrideInts,
    strides: RestrideInts,
    out: Option<&mut MaybeUninit<Box<RestrideTensor>>>,
) -> RestrideStatus {
    give(out, || {
        Ok(RestrideTensor::new(needed(tensor, "tensor")?.0.strided(
            offset,
            shape.convert()?,
            strides.convert()?,
        )?))
    })
}

/// A view of the same elements with another shape. It is refused if that would take a copy.
#[unsafe(no_mangle)]
pub extern "C" fn restride_tensor_reshape(
    tensor: Option<&RestrideTensor>,
    shape: RestrideInts,
    out: Option<&mut MaybeUninit<Box<RestrideTensor>>>,
) -> RestrideStatus {
    give(out, || Ok(RestrideTensor::new(needed(tensor, "tensor")?.0.reshape(shape.convert()?)?)))
}

/// Copies up to `capacity` strides, in elements. `rank` gets the number of all. A packed tensor has none, and
/// is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_tensor_strides(
    tensor: Option<&RestrideTensor>,
    strides: *mut i64,
    capacity: usize,
    rank: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(rank, || {
        let own = needed(tensor, "tensor")?
            .0
            .strides()
            .ok_or_else(|| Failure::bad("a packed tensor has no strides"))?;
        let own: Vec<_> = own.into_iter().map(|stride| stride as i64).collect();
        // SAFETY: the caller has that much room.
        Ok(unsafe { raw::fill(strides, capacity, &own) })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_tensor_info(
    tensor: Option<&RestrideTensor>,
    out: *mut RestrideTensorInfo,
) -> RestrideStatus {
    guard(|| {
        let tensor = &needed(tensor, "tensor")?.0;
        // SAFETY: the struct is the caller's.
        unsafe {
            raw::write_sized(
                out,
                RestrideTensorInfo::new(tensor.dtype(), tensor.shape(), tensor.layout()),
            )
        }
    })
}

/// Waits for the submitted work on a tensor, and copies its storage, which must have exactly `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_tensor_read(
    tensor: Option<&RestrideTensor>,
    data: *mut c_void,
    size: usize,
) -> RestrideStatus {
    guard(|| {
        // SAFETY: the caller has that much room.
        let data = unsafe { raw::bytes_mut(data, size) }?;
        Ok(needed(tensor, "tensor")?.0.read_bytes_into(data)?)
    })
}

/// Views, batches, programs and work in flight keep the memory for as long as they need it.
#[unsafe(no_mangle)]
pub extern "C" fn restride_tensor_destroy(tensor: Option<Box<RestrideTensor>>) {
    destroy(tensor);
}
