//! What users stored with a released commit gives the same results today.
//!
//! Each folder beside this file is named after such a commit, and is never edited. That commit's program
//! wrote `packed.safetensors`, and then `results.safetensors` by running `plan.json` on it. The plan uses
//! every op, key and word of its format.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

const RELEASES: [&str; 1] = ["a9e58f6"];

/// The type, stored shape, bytes and, if it is packed, logical shape of each tensor.
fn tensors(path: &Path) -> BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>, Value)> {
    let bytes = fs::read(path).unwrap();
    let metadata = SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone().unwrap();
    let packed: Value = serde_json::from_str(&metadata["restride.packed"]).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    file.iter()
        .map(|(name, view)| {
            let (shape, data) = (view.shape().to_vec(), view.data().to_vec());
            (name.into(), (view.dtype(), shape, data, packed[name].clone()))
        })
        .collect()
}

#[test]
fn a_released_plan_on_released_packed_tensors_gives_the_released_results() {
    let scratch = tempfile::tempdir().unwrap();
    let output = scratch.path().join("results.safetensors");
    for release in RELEASES {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(release);
        let mut command = Command::new(env!("CARGO_BIN_EXE_restride"));
        command.args(["run", "plan.json", "packed.safetensors", "--validate", "-o"]).arg(&output);
        assert!(command.current_dir(&folder).status().unwrap().success(), "{release}");

        let (today, released) = (tensors(&output), tensors(&folder.join("results.safetensors")));
        assert!(today.keys().eq(released.keys()), "{release}");
        for (name, tensor) in &released {
            assert_eq!(&today[name], tensor, "`{name}` of {release}");
        }
    }
}
