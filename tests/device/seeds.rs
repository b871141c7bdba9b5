//! `RESTRIDE_TEST_SEEDS=FIRST..END` runs other seeds than the usual ones.

use std::ops::Range;

pub fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("RESTRIDE_TEST_SEEDS") else { return 0..12 };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}
