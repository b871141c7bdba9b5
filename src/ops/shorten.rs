use super::prelude::*;
use super::slice::Slice;
use crate::graph::Graph;

impl Batch {
    /// The first `length` elements of `x` along `axis`.
    ///
    /// The ops that use the result follow its length, and so does the device's work. A shortened value
    /// fills only the leading part of its output or destination, and leaves the rest as it was.
    ///
    /// ```
    /// # use restride::Arguments;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let columns = batch.length(3);
    /// let y = batch.shorten(&x, 1, columns)?;
    /// let y = batch.download(y)?;
    /// let program = batch.prepare()?;
    /// let run = program.run_with(&Arguments::new().length(columns, 2))?;
    /// assert_eq!(run.to_vec::<i32>(y)?, [1, 2, 4, 5]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn shorten<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        axis: i64,
        length: impl Into<Extent>,
    ) -> Result<Value> {
        self.add(Shorten { axis, length: length.into() }, [x.into()])
    }
}

pub struct Shorten {
    axis: i64,
    length: Extent,
}

impl Op for Shorten {
    const NAME: &str = "shorten";

    fn extents(&self) -> &[Extent] {
        std::slice::from_ref(&self.length)
    }

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let x = operands[0];
        let axis = axes::axis(self.axis, builder.spec(x).rank())?;
        let mut size = vec![-1; axis];
        size.push(builder.count("length", self.length)? as i64);
        let short = Slice { start: Vec::new(), size }.lower(builder, operands)?;
        builder.graph.nodes[short].shortened_axis = Some(axis as u8);
        Ok(shorten_upload(&mut builder.graph, x, short).unwrap_or(short))
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, mut extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        let (axis, length) = (axes::axis(self.axis, extents.len())?, builder.expr(self.length)?);
        builder.require_order(&length, &extents[axis]);
        extents[axis] = length;
        if let NodeKind::Upload { x } = builder.graph.nodes[y].kind {
            builder.set_extents(x, extents.clone())?;
        }
        builder.set_extents(y, extents)
    }
}

/// If `x` is a dense upload, adds an upload of only its leading part `short`. The rest is then never copied.
fn shorten_upload(graph: &mut Graph, x: NodeId, short: NodeId) -> Option<NodeId> {
    let NodeKind::Upload { x: staged } = graph.nodes[x].kind else { return None };
    let NodeKind::Input(view) = &graph.nodes[staged].kind else { return None };
    let view = Some(view).filter(|view| !view.is_whole_packed)?;
    let spec = graph.spec(short).clone();
    let x =
        graph.push(spec.clone(), NodeKind::Input(view.window(&vec![0; spec.rank()], &spec.shape)));
    Some(graph.push(spec, NodeKind::Upload { x }))
}
