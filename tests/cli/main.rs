//! The `restride` program, as a user runs it.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod files;

use std::fs;
use std::process::{Command, Output};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

struct Folder(tempfile::TempDir);

impl Folder {
    /// Has `x.safetensors`, with `x`: i32 `[2, 3]` from 1 on, and a tensor of a type that we lack.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let x = TensorView::new(Dtype::I32, vec![2, 3], bytemuck::cast_slice(&[1, 2, 3, 4, 5, 6]))
            .unwrap();
        let fp8 = TensorView::new(Dtype::F8_E8M0, vec![1], &[0]).unwrap();
        folder.write(
            "x.safetensors",
            safetensors::serialize([("x", x), ("fp8", fp8)], None).unwrap(),
        );
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_restride"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command
    }

    fn attempt(&self, plan: impl ToString, arguments: &str) -> Output {
        self.write("plan.json", plan.to_string());
        self.command(&format!("run plan.json --validate {arguments}")).output().unwrap()
    }

    fn run(&self, plan: impl ToString, arguments: &str) -> String {
        let output = self.attempt(plan, arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn npy<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let bytes = self.read(name);
        let file = npyz::NpyFile::new(&bytes[..]).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }
}

/// A `.npy` file of any version.
fn npy_file(version: u8, descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    let length = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
}

/// The one line that a run says as it fails.
fn complaint(output: Output) -> String {
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && said.lines().count() == 1, "{said}");
    said
}

fn one_step(mut step: Value) -> Value {
    step["out"] = "y".into();
    json!({"steps": [step], "outputs": ["y"]})
}

#[test]
fn devices_are_listed_and_can_be_chosen() {
    let folder = Folder::new();
    let listing = String::from_utf8(folder.command("devices").output().unwrap().stdout).unwrap();
    let name = listing.strip_prefix("0: ").unwrap().split(' ').next().unwrap();
    let plan = json!({"steps": [], "outputs": ["x"]});
    for device in ["0", name] {
        folder.run(&plan, &format!("x.safetensors -o y.npy --device {device}"));
    }
    let refused = folder.attempt(&plan, "x.safetensors -o y.npy --device abacus");
    assert!(String::from_utf8_lossy(&refused.stderr).contains(name));
}

#[test]
fn what_is_missing_is_named_with_its_package() {
    let folder = Folder::new();
    folder.write("plan.json", r#"{"steps": [], "outputs": []}"#);
    for (variables, package) in [
        (&["VK_ICD_FILENAMES", "VK_DRIVER_FILES"][..], "mesa-vulkan-drivers"),
        (&["VK_LAYER_PATH"], "vulkan-validationlayers"),
    ] {
        let mut command = folder.command("run plan.json --validate -o y.safetensors");
        let output = command
            .envs(variables.iter().map(|variable| (variable, "nothing.json")))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains(package), "{output:?}");
    }
}

#[test]
fn a_packed_output_is_packed_again_when_read() {
    let folder = Folder::new();
    folder.run(one_step(json!({"op": "pack", "x": "x"})), "x.safetensors -o packed.safetensors");
    let bytes = folder.read("packed.safetensors");
    assert_eq!(SafeTensors::deserialize(&bytes).unwrap().tensor("y").unwrap().shape(), [1, 2, 4]);
    let metadata = SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone().unwrap();
    assert_eq!(metadata["restride.packed"], r#"{"y":[2,3]}"#);

    let plan = json!({"steps": [{"op": "unpack", "x": "y", "out": "z"}], "outputs": ["z"]});
    folder.run(plan, "packed.safetensors -o z.npy");
    assert_eq!(folder.npy("z.npy"), (vec![2, 3], vec![1, 2, 3, 4, 5, 6]));
}

#[test]
fn npy_files_may_be_big_endian_and_in_fortran_order() {
    let folder = Folder::new();
    let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
    let data = [1i16, 4, 2, 5, 3, 6].map(i16::to_be_bytes).concat();
    folder.write(
        "a=b.npy",
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &data].concat(),
    );
    folder.run(one_step(json!({"op": "reshape", "x": "x", "shape": [-1]})), "x=a=b.npy -o y.npy");
    assert_eq!(folder.npy("y.npy"), (vec![6], vec![1i16, 2, 3, 4, 5, 6]));
}

#[test]
fn numbers_are_read_exactly_from_a_plan_saved_on_windows() {
    let folder = Folder::new();
    let plan = |dtype, data| {
        format!(
            "\u{feff}{{\"constants\": {{\"c\": {{\"dtype\": \"{dtype}\", \"shape\": [3], \"data\": {data}}}}},\r\n\"steps\": [], \"outputs\": [\"c\"]}}\r\n"
        )
    };
    folder.run(plan("i64", "[9007199254740993, 9.007199254740993e15, true]"), "-o y.npy");
    assert_eq!(folder.npy::<i64>("y.npy").1, [9_007_199_254_740_993, 9_007_199_254_740_993, 1]);
    folder.run(plan("f32", r#"[-0, 1e400, "-inf"]"#), "-o y.npy");
    let bits: Vec<_> = folder.npy::<f32>("y.npy").1.into_iter().map(f32::to_bits).collect();
    assert_eq!(bits, [0x8000_0000, 0x7f80_0000, 0xff80_0000]);
}

#[test]
fn stats_and_timings_are_one_line_of_json() {
    let plan = one_step(json!({"op": "pad", "x": "x", "paddings": [[1, 1], [1, 1]]}));
    let line = Folder::new().run(plan, "x.safetensors -o y.npy --profile gpu --stats --repeat 3");
    let mut stats: serde_json::Map<_, _> = serde_json::from_str(&line).unwrap();
    for timing in ["median_ms", "copy_ms"] {
        assert!(stats.remove(timing).unwrap().as_f64().unwrap() > 0.0);
    }
    assert_eq!(
        Value::from(stats),
        json!({"dispatches": 1, "transfers": 0, "barriers": 0, "scratch_bytes": 0})
    );
}

#[test]
fn explain_shows_what_fused() {
    let steps = json!([{"op": "split", "x": "x", "axis": 1, "sizes": [1, 2], "out": ["a", "b"]}, {"op": "transpose", "x": "b", "perm": [1, 0], "out": "y"}]);
    for (flag, first_line) in [
        ("", "fused steps 0 split, 1 transpose: moves 16 bytes"),
        (" --no-fusion", "step 0 split: moves 16 bytes"),
    ] {
        let folder = Folder::new();
        let output = folder.attempt(
            json!({"steps": steps, "outputs": ["y"]}),
            &format!("x.safetensors -o y.npy --explain{flag}"),
        );
        assert_eq!(String::from_utf8_lossy(&output.stderr).lines().next(), Some(first_line));
        assert_eq!((output.stdout.len(), folder.npy("y.npy")), (0, (vec![2, 2], vec![2, 5, 3, 6])));
    }
}

#[cfg(unix)]
#[test]
fn an_output_that_is_a_link_stays_one() {
    let folder = Folder::new();
    folder.write("target.npy", "old");
    std::os::unix::fs::symlink("target.npy", folder.0.path().join("y.npy")).unwrap();
    folder.run(json!({"steps": [], "outputs": ["x"]}), "x.safetensors -o y.npy");
    assert_eq!(folder.npy::<i32>("target.npy").0, [2, 3]);
}

#[test]
fn a_failure_names_its_cause_and_leaves_the_output() {
    let folder = Folder::new();
    folder.write("y.npy", "old");
    let far = json!({"i": {"dtype": "i32", "shape": [2, 1], "data": [0, 2]}});
    let cases = [
        (json!([{}, [], ["x"]]), "expected an object"),
        (
            json!({"steps": [7], "outputs": []}),
            "step 0: invalid type: integer `7`, expected an object\n",
        ),
        (
            json!({"constants": {"c": {"data": [256], "shape": [], "dtype": "u8"}}, "steps": [], "outputs": []}),
            "plan.json: constant `c`: `data`: ",
        ),
        (
            one_step(json!({"op": "pad", "x": "x", "paddings": [[0, 0], [0, 0]], "value": 1e-300})),
            "step 0 (pad): i32 cannot hold the value",
        ),
        (
            one_step(json!({"op": "slise", "x": "x"})),
            "step 0 (slise): unknown op `slise`, expected one of `slice`, `pad`",
        ),
        (
            json!({"steps": [{"op": "spilt", "out": ["y"]}], "outputs": []}),
            "unknown op `spilt`, expected one of",
        ),
        (
            json!({"steps": [{"op": "pack", "x": "x", "output": "y"}], "outputs": []}),
            "`output`, expected `x`, beside `op` and `out`",
        ),
        (one_step(json!({"opp": "pack"})), "a step has `op`, `out` and"),
        (one_step(json!({"op": "pack", "x": "a\nb"})), r"no tensor is named `a\nb`"),
        (
            one_step(json!({"op": "reshape", "x": "x", "shape": vec![1; 99]})),
            "`shape`: rank 99 is above the limit",
        ),
        (
            json!({"constants": {"c": {"data": [1], "shape": [2], "dtype": "u8"}}, "steps": [], "outputs": []}),
            "constant `c`: `data` has 1 entries, but needs 2",
        ),
        (
            one_step(json!({"op": "pack", "x": "x", "axis": 0})),
            "step 0 (pack): `axis`: unknown field `axis`, expected `x`",
        ),
        (
            one_step(json!({"op": "reshape", "x": "x", "shape": 6})),
            "step 0 (reshape): `shape`: invalid type: integer `6`, expected a sequence\n",
        ),
        (
            one_step(json!({"op": "reshape", "x": "x", "shape": [4]})),
            "step 0 (reshape): shape [2, 3] cannot become [4]",
        ),
        (
            one_step(json!({"op": "pad", "x": "x", "paddings": [], "value": null})),
            "step 0 (pad): `value` must not be null",
        ),
        (
            one_step(json!({"op": "pack", "x": "z"})),
            r#"no tensor is named `z`; the names so far are ["fp8", "x"]"#,
        ),
        (
            one_step(json!({"op": "pack", "x": "fp8"})),
            "`fp8` in x.safetensors: type F8_E8M0 is not supported",
        ),
        (
            one_step(json!({"op": "gather_nd", "x": "x", "indices": "x", "bounds": "eror"})),
            "expected one of skip, clamp, error",
        ),
        (
            json!({"steps": [{"op": "pack", "x": "x", "out": "x"}], "outputs": ["x"]}),
            "step 0 (pack): the name `x` is given twice",
        ),
        (
            json!({"constants": far, "steps": [], "outputs": ["x", "i"]}),
            "y.npy: a .npy file holds one tensor",
        ),
        (
            json!({"constants": far, "steps": [{"op": "gather_nd", "x": "x", "indices": "i", "bounds": "error", "out": "y"}], "outputs": ["x"]}),
            "step 0 (gather_nd): the index at position [1] is out of range",
        ),
    ];
    for (plan, message) in cases {
        let said = complaint(folder.attempt(&plan, "x.safetensors -o y.npy"));
        assert!(said.contains(message), "{plan}: {said}");
    }
    assert_eq!(folder.read("y.npy"), b"old");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 3);
}

#[test]
fn wrong_usage_exits_with_two() {
    for arguments in [
        "x.safetensors",
        "x.npy -o y.npy",
        "-o y.txt",
        "-o y.npy --profile fast",
        "-o y.npy --repeat 0",
    ] {
        assert_eq!(Folder::new().attempt("", arguments).status.code(), Some(2), "{arguments}");
    }
}

#[test]
fn npy_files_of_every_version_may_be_scalars_or_empty_and_have_any_name() {
    let folder = Folder::new();
    folder.write("plan.json", json!({"steps": [], "outputs": ["x"]}).to_string());
    let arrays: [(_, &[u64], &[u8]); 3] =
        [("()", &[], &[7]), ("(0, 3)", &[0, 3], &[]), ("(2,)", &[2], &[1, 2])];
    for (version, (text, shape, data)) in (1..).zip(arrays) {
        folder.write("é = ü.npy", npy_file(version, "'|u1'", text, data));
        let mut command = folder.command("run plan.json");
        assert!(command.args(["x=é = ü.npy", "-o", "à b.npy"]).status().unwrap().success());
        assert_eq!(folder.npy::<u8>("à b.npy"), (shape.to_vec(), data.to_vec()));
    }
}

#[test]
fn a_damaged_input_is_named_with_its_cause() {
    let (folder, plan) = (Folder::new(), json!({"steps": [], "outputs": ["x"]}));
    let whole = npy_file(1, "'<i4'", "(2,)", &[0; 8]);
    let nested = format!("{}1{}", "[".repeat(200), "]".repeat(200));
    let cases = [
        (Vec::new(), "not a .npy file"),
        (whole[..20].to_vec(), "ends inside its header"),
        (
            whole[..whole.len() - 4].to_vec(),
            "cut off: it has 4 bytes of data, and its header says 8",
        ),
        (npy_file(1, "'<f4'", "(1000000, 1000000)", &[]), "its header says 4000000000000"),
        ([&whole[..], &[0]].concat(), "too long"),
        (npy_file(1, "'<f4'", "(0x100000000, 0x100000000, 0xffffffffff)", &[]), "too large"),
        (npy_file(1, "'<f4'", "(2,,", &[]), "syntax error"),
        (npy_file(1, "'<f4'", "(4294967296, 4294967296, 4294967296)", &[]), "too large"),
        (npy_file(1, &nested, "()", &[]), "records are not supported"),
        (npy_file(2, &" ".repeat(20_000), "()", &[]), "above the limit of 10000"),
        (npy_file(1, "'<c8'", "()", &[0; 8]), "type <c8 is not supported"),
    ];
    for (bytes, cause) in cases {
        folder.write("bad.npy", bytes);
        let said = complaint(folder.attempt(&plan, "x=bad.npy -o y.npy"));
        assert!(said.contains("bad.npy") && said.contains(cause), "{said}");
    }

    let whole = folder.read("x.safetensors");
    let huge = [&(1u64 << 42).to_le_bytes(), &whole[8..]].concat();
    let cases = [
        (&whole[..4], "ends inside its header"),
        (&whole[..20], "ends inside its header"),
        (&whole[..whole.len() - 1], "cut off"),
        (&huge, "header too large"),
    ];
    for (bytes, cause) in cases {
        folder.write("bad.safetensors", bytes);
        let said = complaint(folder.attempt(&plan, "bad.safetensors -o y.npy"));
        assert!(said.contains("bad.safetensors: ") && said.contains(cause), "{said}");
    }
    let said = complaint(folder.attempt(&plan, "x.safetensors x=bad.npy -o y.npy"));
    assert!(said.contains("`x` is given twice: in x.safetensors and in bad.npy"));
}

/// A limit on the size of files stands in for the end of the disk. Some drivers keep their memory in a
/// file too, so it is a long name that passes the limit.
#[cfg(unix)]
#[test]
fn a_write_that_fails_halfway_leaves_the_old_output() {
    let (folder, name) = (Folder::new(), "n".repeat(24 << 20));
    let constant = json!({"dtype": "u8", "shape": [], "data": [1]});
    folder.write(
        "plan.json",
        json!({"constants": {&name: constant}, "steps": [], "outputs": [name]}).to_string(),
    );
    folder.write("y.safetensors", "old");
    let script = "trap '' XFSZ; ulimit -f 40960; exec \"$0\" run plan.json -o y.safetensors";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_restride")]).current_dir(&folder.0);
    let said = complaint(shell.env("POSIXLY_CORRECT", "1").output().unwrap());
    assert!(said.contains("y.safetensors: ") && said.contains("too large"), "{said}");
    assert_eq!(folder.read("y.safetensors"), b"old");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 3);
}

#[cfg(unix)]
#[test]
fn an_output_that_is_no_regular_file_is_left_alone() {
    let folder = Folder::new();
    let pipe = folder.0.path().join("y.npy");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let said =
        complaint(folder.attempt(json!({"steps": [], "outputs": ["x"]}), "x.safetensors -o y.npy"));
    assert!(said.contains("y.npy: this is not a regular file") && !pipe.is_file(), "{said}");
    let said =
        complaint(folder.attempt(json!({"steps": [], "outputs": ["x"]}), "x=y.npy -o z.npy"));
    assert!(said.contains("y.npy: this is not a regular file"), "{said}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_path_may_be_in_latin_1_and_a_link_may_name_a_new_file() {
    use std::os::unix::ffi::OsStrExt;
    let (folder, latin) = (Folder::new(), std::ffi::OsStr::from_bytes);
    folder.write("plan.json", json!({"steps": [], "outputs": ["x"]}).to_string());
    fs::write(folder.0.path().join(latin(b"\xe9.npy")), npy_file(1, "'|u1'", "()", &[7])).unwrap();
    std::os::unix::fs::symlink("y.npy", folder.0.path().join(latin(b"\xe0.npy"))).unwrap();
    let arguments = [latin(b"x=\xe9.npy"), latin(b"-o"), latin(b"\xe0.npy")];
    assert!(folder.command("run plan.json").args(arguments).status().unwrap().success());
    assert_eq!(folder.npy::<u8>("y.npy"), (vec![], vec![7]));
}

#[test]
fn a_very_deep_plan_runs_and_one_past_a_limit_is_refused() {
    let folder = Folder::new();
    let name = |at: usize| if at == 0 { "x".into() } else { format!("t{at}") };
    let step = |at| json!({"op": "transpose", "x": name(at), "perm": [1, 0], "out": name(at + 1)});
    let steps: Vec<_> = (0..100_001).map(step).collect();
    folder.run(json!({"steps": steps, "outputs": ["t100001"]}), "x.safetensors -o y.npy");
    assert_eq!(folder.npy("y.npy"), (vec![3, 2], vec![1, 4, 2, 5, 3, 6]));

    let many = format!(r#"{{"steps": [{}{{}}]}}"#, "{},".repeat(150_000));
    assert!(
        complaint(folder.attempt(many, "-o y.npy")).contains("150001 steps are above the limit")
    );
    let wide = one_step(json!({"op": "reshape", "x": "x", "shape": vec![1; 3 << 20]}));
    assert!(
        complaint(folder.attempt(wide, "-o y.npy"))
            .contains("step 0: a step may have at most 4 MiB")
    );
    let long = " ".repeat((64 << 20) + 1);
    assert!(complaint(folder.attempt(long, "-o y.npy")).contains("at most 64 MiB"));
}
