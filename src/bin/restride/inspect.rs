//! `restride inspect`.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Result, ensure};
use restride::Layout;

use crate::input_file::InputFile;
use crate::inputs::Inputs;
use crate::source::Header;

/// Prints a line for each tensor. It needs no device.
pub fn inspect(file: &InputFile) -> Result<()> {
    let (mapped, mut inputs) = (file.open()?, Inputs::default());
    mapped.iter().try_for_each(|shard| inputs.add_file(shard))?;
    let (mut out, mut unreadable) = (BufWriter::new(io::stdout().lock()), 0);
    let printed = inputs.headers().try_for_each(|(name, header)| {
        let name = name.escape_debug();
        match header {
            Ok(Header { foreign: Some((stored, shape)), .. }) => {
                writeln!(out, "{name}\t{stored}\t{shape:?}\tonly for bitcast")
            }
            Ok(Header { dtype, shape, layout: Layout::Packed, .. }) => {
                writeln!(out, "{name}\t{dtype}\t{shape:?}\tpacked")
            }
            Ok(Header { dtype, shape, block_format: Some(format), .. }) => {
                writeln!(out, "{name}\t{dtype}\t{shape:?}\t{format}")
            }
            Ok(Header { dtype, shape, .. }) => writeln!(out, "{name}\t{dtype}\t{shape:?}"),
            Err(error) => {
                unreadable += 1;
                writeln!(out, "{name}\tunreadable: {error:#}")
            }
        }
    });
    // A reader such as `head` may stop early.
    printed
        .and_then(|()| out.flush())
        .or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?;
    ensure!(unreadable == 0, "{}: {unreadable} of its tensors cannot be read", file.path.display());
    Ok(())
}
