//! Does a job with Vulkan's copy and fill commands, where the profile favours them.

use super::emitter::Emitter;
use super::job::Job;
use super::room::Room;
use super::{Binding, Command, CopyRegion};
use crate::map::{Axis, Slot, Stage, Step, gcd};

impl Emitter<'_> {
    /// Returns false, and emits nothing, if the job needs a shader or is faster with one.
    pub fn transfer(&mut self, job: &Job) -> bool {
        let commands = self.as_transfers(job);
        commands.map(|all| all.into_iter().for_each(|command| self.emit(command))).is_some()
    }

    /// Whether a job has one stage and several rows, each too short to pay for a region.
    pub fn has_short_rows(&self, job: &Job) -> bool {
        let [from] = &job.map.stages[..] else { return false };
        let row = from.axes.last().filter(|it| it.step == Step::UNIT).map_or(1, |it| it.extent);
        from.size() > row && row * job.unit < self.tuning.shortest_region
    }

    /// A fill, a copy, or a fill and then a copy over it.
    pub fn as_transfers(&self, job: &Job) -> Option<Vec<Command>> {
        match (&job.map.stages[..], job.map.slot) {
            _ if job.target.lookup.is_some() || job.map.cast_from.is_some() => None,
            _ if !self.allows_transfer(job.map.slot, job.slot) => None,
            ([first, constant], None) if first.is_plain() => {
                self.fill(job, constant.fill).map(|fill| vec![fill])
            }
            (stages, Some(source))
                if stages.len() > 1 || stages[0].axes.iter().any(Axis::repeats) =>
            {
                self.trace(job, source)
            }
            ([stage], Some(source)) if stage.is_masked() => self.pad(job, source),
            ([stage], Some(source)) => {
                self.copy(job, source, stage, &job.target).map(|copy| vec![copy])
            }
            _ => None,
        }
    }

    fn fill(&self, job: &Job, fill: u64) -> Option<Command> {
        let span = job.target.span();
        // Whole chunks also avoid an NVIDIA fault with fills that do not start on a multiple of 16.
        let is_possible = job.target.is_contiguous()
            && self.is_in_chunks(job.slot, span, job.unit)
            && fill as u32 == (fill >> 32) as u32;
        let to = Room::exactly(job.slot, span, job.unit).for_writing();
        let to = Binding { size: to.size.next_multiple_of(4), ..to };
        (is_possible && self.tuning.favours_transfer(1, to.size as i64))
            .then_some(Command::Fill { to, word: fill as u32 })
    }

    /// Fills everything and copies the interior over it. That writes most bytes twice, so it pays
    /// only where a shader is much slower than a copy, which is where many regions are favoured.
    fn pad(&self, job: &Job, source: Slot) -> Option<Vec<Command>> {
        if self.tuning.most_regions <= 1 {
            return None;
        }
        let (mut from, mut to) = (job.map.stages[0].clone(), job.target.clone());
        for (at, axis) in job.map.stages[0].axes.iter().enumerate() {
            if let Some(border) = axis.border {
                from.narrow(at, border.before, border.length);
                to.narrow(at, border.before, border.length);
            }
        }
        Some(vec![self.fill(job, from.fill)?, self.copy(job, source, &from, &to)?])
    }

    /// Follows any map on the host, a contiguous run at a time. Like `pad`, it pays only on a
    /// device that favours many regions.
    fn trace(&self, job: &Job, source: Slot) -> Option<Vec<Command>> {
        let run = job.map.stages.iter().chain([&job.target]).map(Stage::widest).fold(0, gcd);
        let pays = self.tuning.most_regions > 1
            && self.tuning.favours_transfer(job.target.size() / run, run * job.unit);
        let mut runs =
            pays.then(|| job.clone()).filter(|job| job.map.lookups().next().is_none())?;
        let mut fills =
            job.map.stages.iter().filter(|stage| stage.is_masked()).map(|stage| stage.fill);
        let fill = fills.next();
        if !(fills.all(|other| Some(other) == fill) && runs.widen_by(run)) {
            return None;
        }
        let mut commands =
            fill.map_or(Some(Vec::new()), |fill| Some(vec![self.fill(job, fill)?]))?;

        let (size, mut regions) = (runs.unit as u64, Vec::<CopyRegion>::new());
        for index in 0..runs.target.size() {
            let from = runs.map.stages.iter().try_fold(index, |index, stage| stage.address(index));
            let Some((from, to)) = from.zip(runs.target.address(index)) else { continue };
            let (from, to) = (from as u64 * size, to as u64 * size);
            match regions.last_mut() {
                Some(last) if (last.from + last.size, last.to + last.size) == (from, to) => {
                    last.size += size
                }
                _ => regions.push(CopyRegion { from, to, size }),
            }
        }
        let (from, to) = (
            Room::exactly(source, job.map.last().span(), job.unit),
            Room::exactly(job.slot, job.target.span(), job.unit),
        );
        commands.extend((!regions.is_empty()).then(|| Command::Copy {
            from,
            to: to.for_writing(),
            regions,
        }));
        Some(commands)
    }

    fn copy(&self, job: &Job, source: Slot, from: &Stage, to: &Stage) -> Option<Command> {
        let mut axes: Vec<(&Axis, &Axis)> = from.axes.iter().zip(&to.axes).collect();
        let run = axes.pop_if(|(from, to)| from.is_contiguous() && to.is_contiguous());
        let size = run.map_or(1, |(from, _)| from.extent) * job.unit;
        let count = axes.iter().map(|(from, _)| from.extent).product();
        // Over a bus, the copy engine is at least as fast as a shader, and needs no pipeline.
        let is_staged = count <= self.tuning.most_regions.min(1)
            && [source, job.slot].into_iter().any(|slot| self.is_staging(slot));
        if !from.is_plain() || !(is_staged || self.tuning.favours_transfer(count, size)) {
            return None;
        }

        let mut starts = vec![(from.offset, to.offset)];
        for (from, to) in axes {
            let along = |&(source, target): &(i64, i64)| {
                (0..from.extent).map(move |at| (source + from.step.at(at), target + to.step.at(at)))
            };
            starts = starts.iter().flat_map(along).collect();
        }
        let bytes = |address: i64| (address * job.unit) as u64;
        let regions = starts.into_iter().map(|(from, to)| CopyRegion {
            from: bytes(from),
            to: bytes(to),
            size: size as u64,
        });
        Some(Command::Copy {
            from: Room::exactly(source, from.span(), job.unit),
            to: Room::exactly(job.slot, to.span(), job.unit).for_writing(),
            regions: regions.collect(),
        })
    }
}
