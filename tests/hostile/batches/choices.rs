//! Bytes as choices, which lean to numbers at the edges of their types.

pub struct Choices<'a>(pub std::slice::Iter<'a, u8>);

impl Choices<'_> {
    pub fn below(&mut self, end: usize) -> usize {
        self.0.next().map_or(0, |&byte| usize::from(byte) % end)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// It wraps, so -1 is also the largest `usize`.
    pub fn edge(&mut self, length: usize) -> i64 {
        let power =
            1i64 << self.pick(&[8, 15, 16, 24, 27, 29, 30, 31, 31, 32, 32, 33, 55, 62, 63, 63]);
        let size = self.pick(&[power, power, length as i64, length as i64 / 2]);
        size.wrapping_mul(self.pick(&[1, 1, 1, -1])).wrapping_add(self.pick(&[0, -1, 1]))
    }

    pub fn number(&mut self, usual: i64, length: usize) -> i64 {
        match self.below(8) {
            0..5 => usual,
            5 => self.below(7) as i64 - 2,
            _ => self.edge(length),
        }
    }

    pub fn numbers(&mut self, shape: &[usize], usual: impl Fn(usize) -> i64) -> Vec<i64> {
        shape.iter().map(|&length| self.number(usual(length), length)).collect()
    }

    /// A list with an entry for each axis. It strays from one of the patterns that ops accept.
    pub fn per_axis(&mut self, shape: &[usize]) -> Vec<i64> {
        let whole = |length: usize| length as i64;
        match self.below(12) {
            0..3 => self.numbers(shape, |_| 0),
            3..5 => self.numbers(shape, |_| 1),
            5 => self.numbers(shape, |_| -1),
            6 => self.numbers(shape, whole),
            7 => self.numbers(shape, |length| whole(length) / 2),
            8 => self.numbers(shape, |length| whole(length) - 1),
            9 => [vec![self.edge(3)], self.numbers(shape, whole)].concat(),
            10 => [vec![-1], self.numbers(&shape[shape.len().min(1)..], whole)].concat(),
            _ => {
                let mut perm: Vec<_> = (0..shape.len() as i64).collect();
                (1..shape.len()).for_each(|at| perm.swap(at, self.below(at + 1)));
                perm
            }
        }
    }

    pub fn lengths(&mut self, shape: &[usize], usual: impl Fn(usize) -> i64) -> Vec<usize> {
        self.numbers(shape, usual).into_iter().map(|number| number as usize).collect()
    }
}
