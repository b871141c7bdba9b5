//! Generates the Rust side of what the shaders declare, so that the two cannot disagree.
//! `glsl/common/types.glsl` shows the declarations.
//!
//! Each GLSL file becomes a module with its `EXPORT`s and a struct `Constants` of its specialisation
//! constants. An included file with one constant adds that as a field. One with more adds its own struct,
//! so that the host can fill it in one place for all the kernels that include it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use crate::{Result, is_kernel, stem};

/// `const TYPE NAME = VALUE;`
struct Declaration<'a> {
    glsl_type: &'a str,
    name: &'a str,
    value: &'a str,
}

impl<'a> Declaration<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let parts = || {
            let (head, value) = text.trim().strip_prefix("const ")?.split_once(" = ")?;
            let (glsl_type, name) = head.split_once(' ')?;
            Some(Self { glsl_type, name, value: value.strip_suffix(';')? })
        };
        Ok(parts().ok_or(format!("expected `const TYPE NAME = VALUE;`, but found `{text}`"))?)
    }
}

/// A field of a `Constants` struct.
struct Field {
    name: String,
    rust_type: String,
    /// The specialisation constant's id, or `None` for the struct of an included file.
    id: Option<usize>,
}

fn fields(root: &Path, path: &Path) -> Result<Vec<Field>> {
    let mut own = Vec::new();
    for line in fs::read_to_string(path)?.lines() {
        if let Some(name) = line.strip_prefix("#include ") {
            let included = root.join(name.trim_matches('"'));
            let (name, theirs) = (stem(&included), fields(root, &included)?);
            if theirs.len() > 1 {
                own.push(Field { rust_type: format!("super::{name}::Constants"), name, id: None });
            } else {
                own.extend(theirs);
            }
        } else if let Some(rest) = line.strip_prefix("layout(constant_id = ") {
            let (id, rest) = rest.split_once(')').ok_or(format!("no `)` in `{line}`"))?;
            let Declaration { glsl_type, name, .. } = Declaration::parse(rest)?;
            let rust_type = match glsl_type {
                "uint" => "u32".into(),
                "bool" => "bool".into(),
                ours => format!("super::{ours}"),
            };
            own.push(Field { name: name.to_lowercase(), rust_type, id: Some(id.parse()?) });
        }
    }
    Ok(own)
}

fn write_constants(code: &mut String, fields: &[Field]) -> Result<()> {
    let (mut declared, mut stored) = (String::new(), String::new());
    for Field { name, rust_type, id } in fields {
        write!(declared, "pub {name}: {rust_type}, ")?;
        match id {
            Some(id) => write!(stored, "by_id[{id}] = super::Constant::bits(self.{name}); ")?,
            None => write!(stored, "super::Constants::store(self.{name}, by_id); ")?,
        }
    }
    let by_id = if fields.is_empty() { "_" } else { "by_id" };
    writeln!(code, "    #[derive(Clone, Copy)] pub struct Constants {{ {declared}}}")?;
    writeln!(code, "    impl super::Constants for Constants {{")?;
    writeln!(code, "        fn store(self, {by_id}: &mut [u32]) {{ {stored}}}\n    }}")?;
    Ok(())
}

/// Numbers become `i64` constants, the planner's type. The variants of an enum become a `match`.
fn write_exports(code: &mut String, source: &str) -> Result<()> {
    let mut enums = BTreeMap::<_, String>::new();
    for text in source.lines().filter_map(|line| line.strip_prefix("EXPORT ")) {
        match Declaration::parse(text)? {
            Declaration { glsl_type: "uint", name, value } => {
                writeln!(code, "    pub const {name}: i64 = {value};")?
            }
            Declaration { glsl_type, name, value } => {
                write!(enums.entry(glsl_type).or_default(), "Self::{name} => {value}, ")?
            }
        }
    }
    for (name, arms) in enums {
        writeln!(code, "    impl super::Constant for super::{name} {{")?;
        writeln!(code, "        fn bits(self) -> u32 {{ match self {{ {arms}}} }}\n    }}")?;
    }
    Ok(())
}

pub fn generate(root: &Path, files: &[PathBuf]) -> Result<String> {
    let (mut code, shaders, mut last_id) = (String::new(), crate::shaders(files)?, 0);
    for path in files {
        let in_file = |error| format!("{}: {error}", path.display());
        let (name, fields) = (stem(path), fields(root, path).map_err(in_file)?);
        last_id = fields.iter().filter_map(|field| field.id).fold(last_id, usize::max);
        writeln!(code, "pub mod {name} {{")?;
        write_exports(&mut code, &fs::read_to_string(path)?).map_err(in_file)?;
        if is_kernel(path) || fields.len() > 1 {
            write_constants(&mut code, &fields)?;
        }
        if let Some(number) = shaders.iter().position(|own| own.path == path) {
            writeln!(code, "    impl super::ShaderConstants for Constants {{")?;
            writeln!(
                code,
                "        const SHADER: super::Shader = super::Shader({number});\n    }}"
            )?;
        }
        writeln!(code, "}}")?;
    }
    let shaders =
        Vec::from_iter(shaders.iter().map(|own| format!("    shader!({:?}),\n", own.name())));
    writeln!(code, "pub const CONSTANT_COUNT: usize = {};", last_id + 1)?;
    writeln!(
        code,
        "static SHADERS: [(&str, &WordAligned<[u8]>); {}] = [\n{}];",
        shaders.len(),
        shaders.concat()
    )?;
    Ok(code)
}
