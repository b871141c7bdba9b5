//! The layout of the source, which `docs/architecture.md` describes.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::fs;
use std::path::{Path, PathBuf};

/// Each layer, and the layers that it may import from. Those come before it, so there is no circle.
const LAYERS: [(&str, &[&str]); 12] = [
    ("types", &[]),
    ("map", &["types"]),
    ("graph", &["types", "map"]),
    ("plan/ir", &["types", "map", "graph"]),
    ("plan/fuse", &["types", "map", "graph", "plan/ir"]),
    ("plan/split", &["types", "map", "graph", "plan/ir", "plan/fuse"]),
    ("plan/kernels", &["types", "map", "graph", "plan/ir", "plan/fuse", "plan/split"]),
    (
        "plan/schedule",
        &["types", "map", "graph", "plan/ir", "plan/fuse", "plan/split", "plan/kernels"],
    ),
    (
        "plan",
        &[
            "types",
            "map",
            "graph",
            "plan/ir",
            "plan/fuse",
            "plan/split",
            "plan/kernels",
            "plan/schedule",
        ],
    ),
    ("vulkan", &["types", "graph", "plan"]),
    ("api", &["types", "map", "graph", "plan", "vulkan"]),
    ("ops", &["types", "map", "graph", "api"]),
];

/// Some tests build their graphs with ops, and the program is a client of the whole library.
const EXEMPT: [&str; 4] = ["lib.rs", "bin/", "plan/tests/", "api/program/tests.rs"];

/// The paths under a folder of the package, from that folder on.
fn files(folder: &str) -> Vec<(String, PathBuf)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let (mut pending, mut found) = (vec![root.clone()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            found.push((
                path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/"),
                path,
            ));
        }
    }
    found
}

fn layer_of(path: &str) -> Option<usize> {
    LAYERS.iter().position(|(layer, _)| format!("{path}/").starts_with(&format!("{layer}/")))
}

/// What is wrong with the imports of one file. A name through the crate's root is, since it hides its layer.
fn faults(file: &str, source: &str) -> Vec<String> {
    let Some(own) = layer_of(file) else { return vec![format!("{file} is in no layer")] };
    let (name, allowed) = LAYERS[own];
    let module = file.trim_end_matches(".rs").trim_end_matches("/mod");
    let code =
        source.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n");
    let (mut faults, mut in_tests) = (Vec::new(), false);
    for path in code.split(|c: char| !(c.is_alphanumeric() || "_:".contains(c))) {
        in_tests |= path == "tests" && code.contains("mod tests {");
        let mut resolved: Vec<_> = module.split('/').chain(in_tests.then_some("tests")).collect();
        for part in path.split("::") {
            match part {
                "crate" => resolved.clear(),
                "super" => _ = resolved.pop(),
                _ => resolved.push(part),
            }
        }
        let is_allowed = match layer_of(&resolved.join("/")) {
            _ if path.starts_with("ash::") => {
                matches!(name, "vulkan" | "api") || file == "types/error.rs"
            }
            _ if !path.contains("::") => true,
            Some(other) => other == own || allowed.contains(&LAYERS[other].0),
            None => false,
        };
        faults.extend((!is_allowed).then(|| format!("{file} may not use {path}")));
    }
    faults
}

#[test]
fn imports_run_one_way() {
    for (at, (_, allowed)) in LAYERS.iter().enumerate() {
        assert!(allowed.iter().all(|other| layer_of(other).unwrap() < at));
    }
    let checked = files("src")
        .into_iter()
        .filter(|(file, _)| !EXEMPT.iter().any(|start| file.starts_with(start)));
    let all: Vec<_> = checked
        .flat_map(|(file, path)| faults(&file, &fs::read_to_string(path).unwrap()))
        .collect();
    assert!(all.is_empty(), "{all:#?}");
}

#[test]
fn every_way_of_importing_from_the_wrong_layer_is_found() {
    for (file, source) in [
        ("vulkan/device.rs", "use crate::api::Context;"),
        ("vulkan/device.rs", "use crate::{Context, Result};"),
        ("types/error.rs", "fn f() -> crate::ops::Call {}"),
        ("plan/fuse/mod.rs", "use super::split::Move;"),
        ("plan/fuse/walk/mod.rs", "use super::super::{Plan, ir};"),
        ("plan/split/cut.rs", "use crate::plan::{kernels::Task};"),
        ("ops/pad.rs", "use crate::plan::Plan;"),
        ("graph/node.rs", "use ash::vk;"),
    ] {
        assert_eq!(faults(file, source).len(), 1, "{file}: {source}");
    }
}

#[test]
fn each_shader_has_one_file_of_its_name_on_the_host() {
    let host = files("src/plan/kernels");
    for (shader, path) in files("glsl/kernels") {
        let own: Vec<_> =
            host.iter().filter(|(_, file)| file.file_stem() == path.file_stem()).collect();
        let [(file, _)] = own[..] else { panic!("{shader} has {own:?}") };
        assert_eq!(file.starts_with("software/"), shader.starts_with("software/"), "{shader}");
    }
}
