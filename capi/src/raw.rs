//! The caller's arrays, strings and structs.

use std::ffi::{CStr, c_char, c_void};

use restride::Scalar;

use crate::status::{Failure, Result, needed};

const UNKNOWN_FIELD: &str = "a struct sets a field that this release does not have";

/// # Safety
/// Unless it is null, `data` must point to `count` values for as long as the result is used.
pub unsafe fn slice<'a, T>(data: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if data.is_null() => Err(Failure::bad(format!("an array of {count} is null"))),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(Failure::bad(format!("no array has {count} entries")))
        }
        // SAFETY: as the caller promises.
        _ => Ok(unsafe { std::slice::from_raw_parts(data, count) }),
    }
}

/// # Safety
/// Unless it is null, `text` must be a C string for as long as the result is used.
pub unsafe fn text<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: as the caller promises.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// Copies as many of `values` as fit, and returns how many there are.
///
/// # Safety
/// Unless it is null, `to` must have room for `capacity` values.
pub unsafe fn fill<T: Copy>(to: *mut T, capacity: usize, values: &[T]) -> usize {
    if !to.is_null() {
        // SAFETY: as the caller promises.
        unsafe { to.copy_from_nonoverlapping(values.as_ptr(), values.len().min(capacity)) };
    }
    values.len()
}

/// # Safety
/// Unless it is null, `data` must point to `size` bytes that nothing else uses for as long as the result
/// is used. They may be uninitialised, so the result must only be written.
pub unsafe fn bytes_mut<'a>(data: *mut c_void, size: usize) -> Result<&'a mut [u8]> {
    // SAFETY: as the caller promises, and `slice` has refused a null pointer and an impossible size.
    unsafe {
        let is_empty = slice(data.cast::<u8>(), size)?.is_empty();
        Ok(if is_empty { &mut [] } else { std::slice::from_raw_parts_mut(data.cast(), size) })
    }
}

/// A struct that begins with its size, from a caller whose header may be older or newer.
///
/// # Safety
/// Unless it is null, `from` must point to that many bytes. All zeros must be a valid `T`.
pub unsafe fn read_sized<T>(from: *const T) -> Result<T> {
    // SAFETY: as the caller promises.
    unsafe {
        let mut own = std::mem::zeroed::<T>();
        let Some(&size) = from.cast::<usize>().as_ref() else { return Ok(own) };
        let bytes = slice(from.cast::<u8>(), checked_size(size)?)?;
        if bytes.iter().skip(size_of::<T>()).any(|&byte| byte != 0) {
            return Err(Failure::bad(UNKNOWN_FIELD));
        }
        fill((&raw mut own).cast(), size_of::<T>(), bytes);
        Ok(own)
    }
}

/// Fills the fields that both sides know, of a struct that begins with its size, and sets that to theirs.
///
/// # Safety
/// Unless it is null, `to` must point to that many bytes.
pub unsafe fn write_sized<T>(to: *mut T, value: T) -> Result<()> {
    // SAFETY: as the caller promises, and no more than either struct is copied.
    unsafe {
        let size = checked_size(*needed(to.cast::<usize>().as_ref(), "out")?)?.min(size_of::<T>());
        to.cast::<u8>().copy_from_nonoverlapping((&raw const value).cast(), size);
        to.cast::<usize>().write(size);
    }
    Ok(())
}

pub fn check_reserved(field: u32) -> Result<()> {
    if field == 0 { Ok(()) } else { Err(Failure::bad(UNKNOWN_FIELD)) }
}

fn checked_size(size: usize) -> Result<usize> {
    if (size_of::<usize>()..=4096).contains(&size) && size.is_multiple_of(4) {
        return Ok(size);
    }
    Err(Failure::bad(format!("`struct_size` is {size}; set it to the struct's sizeof")))
}

/// A shape, or another list of numbers.
#[repr(C)]
pub struct RestrideInts {
    data: *const i64,
    count: usize,
}

impl RestrideInts {
    pub fn get(&self) -> Result<&[i64]> {
        // SAFETY: only C can make one, and its pointers are valid for the call.
        unsafe { slice(self.data, self.count) }
    }

    pub fn convert<T: TryFrom<i64>>(&self) -> Result<Vec<T>> {
        self.get()?.iter().map(|&number| convert(number)).collect()
    }
}

pub fn convert<T: TryFrom<i64>>(number: i64) -> Result<T> {
    number.try_into().map_err(|_| Failure::bad(format!("{number} is no valid length or position")))
}

#[repr(C)]
pub struct RestrideBytes {
    data: *const c_void,
    size: usize,
}

impl RestrideBytes {
    pub fn get(&self) -> Result<&[u8]> {
        // SAFETY: only C can make one, and its pointers are valid for the call.
        unsafe { slice(self.data.cast(), self.size) }
    }
}

pub type RestrideScalarKind = u32;
pub const RESTRIDE_REAL: RestrideScalarKind = 0;
pub const RESTRIDE_SIGNED: RestrideScalarKind = 1;
/// `integer` has the bits of a `uint64_t`.
pub const RESTRIDE_UNSIGNED: RestrideScalarKind = 2;

/// A pad or fill value. See `restride_real` and `restride_integer`.
#[repr(C)]
pub struct RestrideScalar {
    kind: RestrideScalarKind,
    real: f64,
    integer: i64,
}

impl RestrideScalar {
    pub fn get(&self) -> Result<Scalar> {
        crate::enums::choose(
            "scalar kind",
            self.kind,
            &[self.real.into(), self.integer.into(), (self.integer as u64).into()],
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_struct_may_be_shorter_or_longer_than_ours() {
        // SAFETY: each array is as long as its first entry says.
        let read =
            |words: &[usize]| unsafe { read_sized(words.as_ptr().cast::<[usize; 3]>()) }.ok();
        let word = size_of::<usize>();
        assert_eq!(read(&[2 * word, 5]), Some([2 * word, 5, 0]));
        assert_eq!(read(&[4 * word, 5, 6, 0]), Some([4 * word, 5, 6]));
        assert_eq!([read(&[4 * word, 5, 6, 7]), read(&[0])], [None; 2]);

        let mut old = [2 * word, 0, 9];
        // SAFETY: the array is longer than its first entry says.
        assert!(unsafe { write_sized(&raw mut old, [0, 1, 2]) }.is_ok());
        assert_eq!(old, [2 * word, 1, 9]);
        let mut new = [3 * word, 0, 9];
        // SAFETY: the array is as long as its first entry says.
        assert!(unsafe { write_sized(new.as_mut_ptr().cast(), [0usize, 1]) }.is_ok());
        assert_eq!(new, [2 * word, 1, 9]);
    }
}
