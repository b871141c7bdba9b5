//! What changes from one run of a program to the next.

use restride::Arguments;

use crate::batch::{Named, RestrideValue};
use crate::images::RestrideImage;
use crate::raw::{self, RestrideBytes};
use crate::semaphores::{RestrideSemaphores, read_semaphores};
use crate::status::{Result, needed};
use crate::tensor::RestrideTensor;

#[repr(C)]
pub struct RestrideLengthArgument {
    length: RestrideValue,
    value: usize,
}

#[repr(C)]
pub struct RestrideVariableArgument {
    variable: RestrideValue,
    storage: RestrideBytes,
}

#[repr(C)]
pub struct RestrideTensorArgument {
    declared: *const RestrideTensor,
    substitute: *const RestrideTensor,
}

#[repr(C)]
pub struct RestrideImageArgument {
    declared: *const RestrideImage,
    substitute: *const RestrideImage,
}

/// Whatever a run is not given is as its batch declared it.
#[repr(C)]
pub struct RestrideArguments {
    struct_size: usize,
    lengths: *const RestrideLengthArgument,
    length_count: usize,
    variables: *const RestrideVariableArgument,
    variable_count: usize,
    tensors: *const RestrideTensorArgument,
    tensor_count: usize,
    images: *const RestrideImageArgument,
    image_count: usize,
    /// A contiguous tensor for the middle results, at a multiple of 256 bytes, that allows transfers.
    scratch: *const RestrideTensor,
    /// For a run that we submit.
    semaphores: *const RestrideSemaphores,
}

/// # Safety
/// The struct and all that it points to must be the caller's, for as long as the result is used.
pub unsafe fn read_arguments<'a>(
    given: *const RestrideArguments,
    named: &Named,
) -> Result<Arguments<'a>> {
    let mut arguments = Arguments::new();
    // SAFETY: as the caller promises.
    unsafe {
        let given = raw::read_sized(given)?;
        for it in raw::slice(given.lengths, given.length_count)? {
            arguments = arguments.length(named.length(it.length)?, it.value);
        }
        for it in raw::slice(given.variables, given.variable_count)? {
            arguments = arguments.variable_bytes(named.variable(it.variable)?, it.storage.get()?);
        }
        for it in raw::slice(given.tensors, given.tensor_count)? {
            let (old, new) = needed(it.declared.as_ref().zip(it.substitute.as_ref()), "tensor")?;
            arguments = arguments.tensor(&old.0, &new.0);
        }
        for it in raw::slice(given.images, given.image_count)? {
            let (old, new) = needed(it.declared.as_ref().zip(it.substitute.as_ref()), "image")?;
            arguments = arguments.image(&old.0, &new.0);
        }
        arguments = arguments.semaphores(read_semaphores(given.semaphores)?);
        Ok(given
            .scratch
            .as_ref()
            .into_iter()
            .fold(arguments, |arguments, it| arguments.scratch(&it.0)))
    }
}
