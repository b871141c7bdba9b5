//! One random batch, with what each of its outputs must hold.

use std::collections::HashMap;

use fastrand::Rng;
use restride::{Batch, Context, DType, Layout, Operand, Tensor, Value, vk};

use crate::engine::{ANY_USAGE, Buffer, Engine};
use crate::host::{Host, coordinates, float, truncate};

/// What the lanes past a packed input's edges hold.
const GARBAGE: u64 = 0x7ff7_dead_7fc5_beef;
const GUARD: u8 = 0xa5;

#[derive(Clone)]
pub enum Handle {
    Tensor(Tensor),
    Value(Value),
}

/// An operand on the device, and the same on the host.
#[derive(Clone)]
pub struct Pair {
    pub handle: Handle,
    pub host: Host,
}

impl Pair {
    pub fn of(value: restride::Result<Value>, host: Host) -> Self {
        Self { handle: Handle::Value(value.unwrap()), host }
    }

    pub fn operand(&self) -> Operand<'_> {
        match &self.handle {
            Handle::Tensor(tensor) => tensor.into(),
            Handle::Value(value) => (*value).into(),
        }
    }
}

/// A view, and for each of its elements the index of that element in its parent.
pub struct View {
    pub tensor: Tensor,
    pub places: Vec<usize>,
}

type Viewer = Box<dyn Fn(&Tensor) -> View>;

pub struct Case<'a> {
    pub gpu: &'a Context,
    pub rng: Rng,
    pub batch: Batch,
    /// Roughly the most elements of an input.
    pub size: usize,
    pub index_types: &'static [DType],
    /// What was done, for the message of a failure.
    pub log: Vec<String>,
    expected: Vec<(Tensor, Vec<u8>)>,
    /// If there is one, inputs and destinations lie in its buffers, each with its guard bytes.
    pub engine: Option<&'a Engine>,
    borrowed: Vec<(Tensor, Buffer<'a>, [usize; 2])>,
}

impl<'a> Case<'a> {
    pub fn new(gpu: &'a Context, seed: u64, size: usize) -> Self {
        let log = vec![format!("seed {seed}")];
        Self {
            gpu,
            rng: Rng::with_seed(seed),
            batch: gpu.batch(),
            size,
            index_types: &[DType::I32, DType::I32, DType::U32, DType::I64],
            log,
            expected: Vec::new(),
            engine: None,
            borrowed: Vec::new(),
        }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    /// Favours the lengths that kernels treat specially: 0, 1, odd ones and multiples of 4.
    pub fn shape(&mut self, rank: usize, mut budget: usize) -> Vec<usize> {
        let mut shape = Vec::new();
        for left in (1..=rank).rev() {
            let fair = (budget as f64).powf(1.0 / left as f64) as usize;
            let length = match self.rng.u32(..40) {
                0 if self.one_in(2) => 0,
                0..6 => 1,
                6..18 => {
                    self.rng.usize(1..=fair.max(1)).next_multiple_of(if fair > 3 { 4 } else { 2 })
                }
                _ => self.rng.usize(1..=(2 * fair).min(budget).max(1)),
            };
            budget = (budget / length.max(1)).max(1);
            shape.push(length);
        }
        self.rng.shuffle(&mut shape);
        shape
    }

    pub fn host(
        &mut self,
        dtype: DType,
        shape: &[usize],
        mut element: impl FnMut(&mut Rng, &[usize]) -> u64,
    ) -> Host {
        let layout = if self.one_in(3) { Layout::Packed } else { Layout::Dense };
        let data =
            coordinates(shape).map(|at| truncate(element(&mut self.rng, &at), dtype)).collect();
        Host { dtype, shape: shape.to_vec(), layout, data }
    }

    pub fn noise(&mut self, dtype: DType, shape: &[usize]) -> Host {
        self.host(dtype, shape, |rng, _| rng.u64(..))
    }

    pub fn any_input(&mut self) -> Pair {
        let (dtype, rank) =
            (self.pick(DType::ALL), self.pick(&[0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8, 9, 16]));
        let shape = self.shape(rank, self.size);
        let mut host = self.noise(dtype, &shape);
        // Half the time without NaNs, which a cast may change.
        if self.one_in(2) {
            host.data
                .iter_mut()
                .filter(|bits| float(**bits, dtype).is_some_and(f32::is_nan))
                .for_each(|bits| *bits = 1);
        }
        self.input(host)
    }

    fn upload(&mut self, host: &Host) -> Tensor {
        let Some(engine) = self.engine else { return host.upload(self.gpu, GARBAGE) };
        let (storage, before) =
            (host.storage(GARBAGE), self.pick(&[0, 0, 1, 2, 3, 4, 7, 64, 259]) * host.dtype.size());
        let after = (4 - (before + storage.len()) % 4) % 4
            + self.pick(&[0, 0, 1, 4, 40])
            + usize::from(storage.is_empty());
        let usage = self.pick(&[ANY_USAGE, vk::BufferUsageFlags::STORAGE_BUFFER]);
        self.log.push(format!("  borrowed, between {before} and {after} bytes, {usage:?}"));
        let buffer =
            engine.buffer(&[vec![GUARD; before], storage, vec![GUARD; after]].concat(), usage);
        let tensor =
            buffer.try_lend(self.gpu, before as u64, host.dtype, &host.shape, host.layout).unwrap();
        self.borrowed.push((tensor.clone(), buffer, [before, after]));
        tensor
    }

    /// Uploads a tensor, either whole or as a view amid noise.
    pub fn input(&mut self, host: Host) -> Pair {
        self.log.push(format!("input {} {:?} {:?}", host.dtype, host.shape, host.layout));
        if host.shape.len() > restride::MAX_RANK || !self.one_in(3) {
            return Pair { handle: Handle::Tensor(self.upload(&host)), host };
        }
        let (mut parent, view_of) = self.parent(&host);
        let places = view_of(&self.upload(&parent)).places;
        places.iter().zip(&host.data).for_each(|(&place, &bits)| parent.data[place] = bits);
        Pair { handle: Handle::Tensor(view_of(&self.upload(&parent)).tensor), host }
    }

    /// Noise that has room for `host`, and how to view that room: a window, or any order of axes with gaps.
    fn parent(&mut self, host: &Host) -> (Host, Viewer) {
        let shape = host.shape.clone();
        if host.layout == Layout::Packed || self.one_in(2) {
            let mut margin =
                |axis: usize| if axis + 3 >= shape.len() { self.pick(&[0, 0, 1, 2, 4]) } else { 0 };
            let start: Vec<_> = (0..shape.len()).map(&mut margin).collect();
            let outer: Vec<_> =
                (0..shape.len()).map(|axis| start[axis] + shape[axis] + margin(axis)).collect();
            let parent = Host { layout: host.layout, ..self.noise(host.dtype, &outer) };
            self.log.push(format!("  as a window at {start:?} of {outer:?}"));
            let moved = |at: Vec<usize>| {
                at.iter().zip(&start).map(|(at, start)| at + start).collect::<Vec<_>>()
            };
            let places: Vec<_> = coordinates(&shape).map(|at| parent.index(&moved(at))).collect();
            return (
                parent,
                Box::new(move |parent| View {
                    tensor: parent.window(&start, &shape).unwrap(),
                    places: places.clone(),
                }),
            );
        }

        let mut order: Vec<_> = (0..shape.len()).rev().collect();
        if self.one_in(2) {
            self.rng.shuffle(&mut order);
        }
        let (mut strides, mut offset, mut reach) = (vec![0; shape.len()], self.rng.usize(..9), 1);
        for axis in order {
            let stride = reach + if self.one_in(4) { self.rng.usize(1..4) } else { 0 };
            let is_reversed = self.one_in(6);
            strides[axis] = if is_reversed { -(stride as isize) } else { stride as isize };
            offset += if is_reversed { stride * shape[axis].saturating_sub(1) } else { 0 };
            reach = stride * shape[axis].max(1);
        }
        self.log.push(format!("  at offset {offset} with strides {strides:?}"));
        let parent = Host { layout: Layout::Dense, ..self.noise(host.dtype, &[reach + 17]) };
        let place = |at: Vec<usize>| {
            at.iter()
                .zip(&strides)
                .fold(offset as isize, |sum, (&at, stride)| sum + at as isize * stride)
        };
        let places: Vec<_> = coordinates(&shape).map(|at| place(at) as usize).collect();
        (
            parent,
            Box::new(move |parent| View {
                tensor: parent.strided(offset, &shape, &strides).unwrap(),
                places: places.clone(),
            }),
        )
    }

    /// Makes a value an output, or writes it into a view whose surroundings must then be unchanged.
    pub fn expect(&mut self, pair: &Pair) {
        assert_eq!(self.batch.shape(pair.operand()).unwrap(), pair.host.shape, "{:#?}", self.log);
        if self.one_in(2) && self.engine.is_none() {
            let output = self.batch.output(pair.operand()).unwrap();
            return self.expect_tensor(output, &pair.host, 0);
        }
        let layout = if self.one_in(3) { Layout::Packed } else { Layout::Dense };
        self.log.push(format!("written as {layout:?}"));
        let (mut parent, view_of) = self.parent(&Host { layout, ..pair.host.clone() });
        let tensor = self.upload(&parent);
        let view = view_of(&tensor);
        self.batch.write(pair.operand(), &view.tensor).unwrap();
        view.places
            .iter()
            .zip(&pair.host.data)
            .for_each(|(&place, &bits)| parent.data[place] = bits);
        let is_whole = parent.shape == pair.host.shape;
        self.expect_tensor(tensor, &parent, if is_whole { 0 } else { GARBAGE });
    }

    pub fn expect_tensor(&mut self, tensor: Tensor, host: &Host, spare: u64) {
        assert_eq!(
            (tensor.dtype(), tensor.shape(), tensor.layout()),
            (host.dtype, &host.shape[..], host.layout),
            "{:#?}",
            self.log
        );
        self.expected.push((tensor, host.storage(spare)));
    }

    pub fn check(self) {
        self.check_after(|batch| batch.submit()?.wait());
    }

    pub fn check_after(self, run: impl FnOnce(Batch) -> restride::Result<()>) {
        self.check_on_host(|batch, _| run(batch));
    }

    /// `run` is also given each borrowed tensor, with its buffer.
    pub fn check_on_host(
        self,
        run: impl FnOnce(Batch, &[(&Tensor, &Buffer)]) -> restride::Result<()>,
    ) {
        let borrowed: Vec<_> =
            self.borrowed.iter().map(|(tensor, buffer, _)| (tensor, buffer)).collect();
        let waited = run(self.batch, &borrowed);
        assert_eq!(waited, Ok(()), "{:#?}", self.log);
        let mut contents = HashMap::new();
        for (_, buffer, [before, after]) in &self.borrowed {
            let mut bytes = buffer.bytes();
            let mut guards = bytes.split_off(bytes.len() - after);
            guards.extend(bytes.drain(..before));
            assert!(
                guards.iter().all(|&byte| byte == GUARD),
                "a guard changed, after {:#?}",
                self.log
            );
            contents.insert(buffer.raw, bytes);
        }
        assert_eq!(
            self.engine.map_or(Vec::new(), Engine::take_complaints),
            [""; 0],
            "{:#?}",
            self.log
        );
        for (tensor, expected) in &self.expected {
            let borrowed =
                tensor.buffer_range().ok().and_then(|range| contents.remove(&range.buffer));
            let bytes = borrowed.unwrap_or_else(|| tensor.to_bytes().unwrap());
            assert_eq!(bytes.len(), expected.len(), "{:#?}", self.log);
            let wrong = bytes.iter().zip(expected).position(|(got, expected)| got != expected);
            assert_eq!(wrong, None, "the first wrong byte of {tensor:?}, after {:#?}", self.log);
        }
    }
}
