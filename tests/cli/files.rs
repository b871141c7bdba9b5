//! Checkpoints as they are really stored: sharded, zipped, with clashing names and with types that we lack.

use std::collections::HashMap;
use std::io::{Cursor, Write};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::{Folder, complaint, npy_file, one_step};

/// Each tensor is one u8.
fn checkpoint(tensors: &[(&str, u8)], metadata: &[(&str, &str)]) -> Vec<u8> {
    let view = |byte| TensorView::new(Dtype::U8, vec![1], std::slice::from_ref(byte)).unwrap();
    let metadata = metadata.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    safetensors::serialize(tensors.iter().map(|(name, byte)| (name, view(byte))), Some(metadata))
        .unwrap()
}

fn joined(names: &[&str]) -> serde_json::Value {
    one_step(json!({"op": "concat", "xs": names, "axis": 0}))
}

fn inspect(folder: &Folder, file: &str) -> String {
    String::from_utf8(folder.command(&format!("inspect {file}")).output().unwrap().stdout).unwrap()
}

#[test]
fn a_converted_tensor_keeps_its_name_and_the_metadata_that_the_inputs_agree_on() {
    let folder = Folder::new();
    folder.write(
        "a.safetensors",
        checkpoint(&[("w", 3)], &[("format", "pt"), ("step", "1"), ("a", "")]),
    );
    folder.write("b.safetensors", checkpoint(&[("v", 4)], &[("format", "pt"), ("step", "2")]));
    let plan = json!({"steps": [{"op": "cast", "x": "w", "dtype": "f32", "out": "y"}], "outputs": {"w": "y", "tied": "y"}});
    folder.run(plan, "a.safetensors b.safetensors -o y.safetensors");
    assert_eq!(inspect(&folder, "y.safetensors"), "tied\tf32\t[1]\nw\tf32\t[1]\n");
    let bytes = folder.read("y.safetensors");
    assert_eq!(
        SafeTensors::deserialize(&bytes).unwrap().tensor("w").unwrap().data(),
        3f32.to_le_bytes()
    );
    let expected = HashMap::from([("format".into(), "pt".into()), ("a".into(), String::new())]);
    assert_eq!(SafeTensors::read_metadata(&bytes).unwrap().1.metadata(), &Some(expected));
    let twice = r#"{"steps": [], "outputs": {"a": "x", "a": "x"}}"#;
    assert!(
        complaint(folder.attempt(twice, "x.safetensors -o y.safetensors"))
            .contains("`a` is given twice")
    );
}

#[test]
fn a_shared_name_is_refused_only_on_use_and_a_prefix_tells_files_apart() {
    let folder = Folder::new();
    folder.write("a.safetensors", checkpoint(&[("w", 1), ("u", 2)], &[]));
    folder.write("lr=1.safetensors", checkpoint(&[("w", 3), ("v", 4)], &[]));
    let both = "a.safetensors lr=1.safetensors -o y.npy";
    folder.run(joined(&["u", "v"]), both);
    assert!(complaint(folder.attempt(joined(&["w"]), both)).contains("`w` is given twice"));
    folder.run(joined(&["w", "p.w"]), "a.safetensors p=lr=1.safetensors -o y.npy");
    assert_eq!(folder.npy::<u8>("y.npy").1, [1, 3]);
}

#[test]
fn an_index_names_its_shards_and_a_missing_one_matters_only_on_use() {
    let folder = Folder::new();
    std::fs::create_dir(folder.0.path().join("m")).unwrap();
    folder.write("m/1.safetensors", checkpoint(&[("a", 1), ("b", 9)], &[]));
    folder.write("m/2.safetensors", checkpoint(&[("b", 2)], &[]));
    let shards = json!({"a": "1.safetensors", "b": "2.safetensors", "c": "3.safetensors", "d": "2.safetensors"});
    folder.write(
        "m/model.safetensors.index.json",
        json!({"metadata": {"total_size": 2}, "weight_map": shards}).to_string(),
    );
    let arguments = "m/model.safetensors.index.json -o y.npy";
    folder.run(joined(&["a", "b"]), arguments);
    assert_eq!(folder.npy::<u8>("y.npy").1, [1, 2]);
    assert!(
        complaint(folder.attempt(joined(&["c"]), arguments))
            .contains("`c` in m/3.safetensors: No such file")
    );
    assert!(complaint(folder.attempt(joined(&["d"]), arguments)).contains("the shard lacks it"));
    assert!(
        inspect(&folder, "m/model.safetensors.index.json")
            .starts_with("a\tu8\t[1]\nb\tu8\t[1]\nc\tunreadable")
    );
    folder.write("far.json", json!({"weight_map": {"x": "../x.safetensors"}}).to_string());
    assert!(
        complaint(folder.attempt(joined(&["x"]), "far.json -o y.npy"))
            .contains("outside the index's folder")
    );
}

#[test]
fn an_npz_file_may_be_stored_or_deflated_and_its_checksums_count() {
    let (folder, mut archive) = (Folder::new(), ZipWriter::new(Cursor::new(Vec::new())));
    for (name, method, data) in
        [("a.npy", CompressionMethod::Stored, b"<>"), ("b.npy", CompressionMethod::Deflated, b"[]")]
    {
        archive.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(&npy_file(1, "'|u1'", "(2,)", data)).unwrap();
    }
    let mut bytes = archive.finish().unwrap().into_inner();
    folder.write("both.npz", &bytes);
    folder.run(joined(&["a", "p.b"]), "both.npz p=both.npz -o y.npy");
    assert_eq!(folder.npy::<u8>("y.npy").1, b"<>[]");
    assert_eq!(inspect(&folder, "both.npz"), "a\tu8\t[2]\nb\tu8\t[2]\n");
    let data = bytes.windows(3).position(|three| three == b"\n<>").unwrap() + 1;
    bytes[data] = 0;
    folder.write("both.npz", &bytes);
    assert!(
        complaint(folder.attempt(joined(&["a"]), "both.npz -o y.npy"))
            .contains("`a` in both.npz: ")
    );
}

#[test]
fn bitcast_takes_a_stored_type_that_we_lack() {
    let (folder, bits) =
        (Folder::new(), |x, dtype| one_step(json!({"op": "bitcast", "x": x, "dtype": dtype})));
    folder.run(bits("fp8", "u8"), "x.safetensors -o y.npy");
    assert_eq!(folder.npy::<u8>("y.npy"), (vec![1], vec![0]));
    assert!(inspect(&folder, "x.safetensors").starts_with("fp8\tF8_E8M0\t[1]\tonly for bitcast\n"));
    let nibbles = TensorView::new(Dtype::F4, vec![2, 4], &[1, 2, 3, 4]).unwrap();
    folder.write("f4.safetensors", safetensors::serialize([("x", nibbles)], None).unwrap());
    folder.run(bits("x", "u8"), "f4.safetensors -o y.npy");
    assert_eq!(folder.npy::<u8>("y.npy"), (vec![2, 2], vec![1, 2, 3, 4]));

    let parts = [1f32, 2.0, 5.0, 6.0, 3.0, 4.0, 7.0, 8.0].map(f32::to_be_bytes).concat();
    let mut fortran = npy_file(1, "'>c8'", "(2, 2)", &parts);
    let at = fortran.windows(5).position(|word| word == b"False").unwrap();
    fortran[at..at + 5].copy_from_slice(b"True ");
    folder.write("c.npy", fortran);
    folder.run(bits("x", "f32"), "x=c.npy -o y.npy");
    assert_eq!(folder.npy("y.npy"), (vec![2, 4], (1..=8u8).map(f32::from).collect()));

    folder.write("bf16.npy", npy_file(1, "'<V2'", "(1,)", &[0x80, 0x3f]));
    assert!(
        complaint(folder.attempt(joined(&["x"]), "x=bf16.npy -o y.npy"))
            .contains("how NumPy saves bf16; only `bitcast`")
    );
    folder.run(bits("x", "u16"), "x=bf16.npy -o y.npy");
    assert_eq!(folder.npy::<u16>("y.npy").1, [0x3f80]);
}

#[test]
fn common_mistakes_are_named() {
    let folder = Folder::new();
    for (name, argument) in
        [("p.safetensors", "p.safetensors"), ("p.npz", "p.npz"), ("p.npy", "x=p.npy")]
    {
        folder.write(name, "version https://git-lfs.example/spec/v1\noid sha256:00\nsize 9\n");
        assert!(
            complaint(folder.attempt(joined(&["x"]), &format!("{argument} -o y.npy")))
                .contains("Git LFS pointer")
        );
    }
    for (line, hint) in [
        ("// mine", "JSON has no comments"),
        (r#"{"value": NaN}"#, r#"write "nan""#),
        (r#"{"value": -Infinity}"#, r#""-inf", in quotes"#),
    ] {
        let said = complaint(
            folder
                .attempt(format!("{{\"steps\": [\r\n  {line}\r\n], \"outputs\": []}}"), "-o y.npy"),
        );
        assert!(
            said.contains(&format!("`{line}`")) && said.contains("line 2") && said.contains(hint),
            "{said}"
        );
    }
    let mut plan =
        one_step(json!({"op": "scatter_nd", "shape": [2], "indices": "i", "updates": "u"}));
    plan["constants"] = json!({"i": {"dtype": "i32", "shape": [1], "data": [0]}, "u": {"dtype": "bool", "shape": [], "data": [true]}});
    assert!(complaint(folder.attempt(plan, "-o y.npy")).contains("reduce with `replace`"));
}

/// Passing a limit on the size of files kills the process in the middle of its write.
#[cfg(target_os = "linux")]
#[test]
fn a_run_that_is_killed_leaves_no_temporary_file_and_a_private_output_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::ExitStatusExt;
    let (folder, name) = (Folder::new(), "n".repeat(24 << 20));
    let (output, constant) =
        (folder.0.path().join("y.safetensors"), json!({"dtype": "u8", "shape": [], "data": [1]}));
    folder.write("y.safetensors", "old");
    std::fs::set_permissions(&output, PermissionsExt::from_mode(0o600)).unwrap();
    folder.write(
        "plan.json",
        json!({"constants": {&name: constant}, "steps": [], "outputs": [name]}).to_string(),
    );
    let script = "ulimit -c 0; ulimit -f 40960; exec \"$0\" run plan.json -o y.safetensors";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_restride")]).current_dir(&folder.0);
    assert!(shell.env("POSIXLY_CORRECT", "1").status().unwrap().signal().is_some());
    assert_eq!(
        (std::fs::read_dir(&folder.0).unwrap().count(), folder.read("y.safetensors")),
        (3, b"old".into())
    );
    folder.run(joined(&["x"]), "x.safetensors -o y.safetensors");
    assert_eq!(output.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn fp8_tensors_are_read_and_written() {
    let (folder, x) =
        (Folder::new(), TensorView::new(Dtype::F8_E4M3, vec![2], &[0x38, 0xfe]).unwrap());
    folder.write("a.safetensors", safetensors::serialize([("x", x)], None).unwrap());
    folder.run(
        one_step(json!({"op": "cast", "x": "x", "dtype": "f8_e5m2"})),
        "a.safetensors -o b.safetensors",
    );
    assert_eq!(inspect(&folder, "b.safetensors"), "y\tf8_e5m2\t[2]\n");
    folder.run(
        json!({"steps": [{"op": "cast", "x": "y", "dtype": "i32", "out": "z"}], "outputs": ["z"]}),
        "b.safetensors -o y.npy",
    );
    assert_eq!(folder.npy::<i32>("y.npy").1, [1, -448]);
}

/// One tensor `w` of Q8_0 with two rows, in which each block has a scale of 2 and codes of 3.
fn gguf_file(columns: u64) -> Vec<u8> {
    let [long, short] = [
        |number: u64| number.to_le_bytes().to_vec(),
        |number: u64| number.to_le_bytes()[..4].to_vec(),
    ];
    let head = [b"GGUF".to_vec(), short(3), long(1), long(0)].concat();
    let tensor =
        [long(1), b"w".to_vec(), short(2), long(columns), long(2), short(8), long(0)].concat();
    let mut file = [head, tensor].concat();
    file.resize(file.len().next_multiple_of(32), 0);
    [file, [&[0, 0x40][..], &[3; 32]].concat().repeat(2)].concat()
}

#[test]
fn a_gguf_tensor_comes_as_rows_of_blocks_and_damage_is_named() {
    let (folder, plan) =
        (Folder::new(), one_step(json!({"op": "decode", "x": "w", "format": "q8_0"})));
    let whole = gguf_file(32);
    folder.write("m.gguf", &whole);
    assert_eq!(inspect(&folder, "m.gguf"), "w\tu8\t[2, 34]\tq8_0\n");
    folder.run(plan.clone(), "m.gguf -o y.npy");
    assert_eq!(folder.npy("y.npy"), (vec![2, 32], vec![6f32; 64]));
    for (bytes, cause) in [
        (&whole[..whole.len() - 1], "cut off"),
        (&whole[..30], "ends inside its header"),
        (&whole[1..], "not a GGUF file"),
        (&gguf_file(31), "31 is not divisible by 32"),
    ] {
        folder.write("m.gguf", bytes);
        let said = complaint(folder.attempt(plan.clone(), "m.gguf -o z.npy"));
        assert!(said.contains("m.gguf") && said.contains(cause), "{said}");
    }
}
