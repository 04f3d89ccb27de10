//! How a column writes its numbers or dates, as far as its cells and the user's options show.

/// A cell's value under each of `N` conventions. `None` where it cannot be written that way.
pub type Readings<T, const N: usize> = [Option<T>; N];

/// The conventions that a column may still follow.
#[derive(Clone, Copy, Debug)]
pub struct Convention<const N: usize> {
    possible: [bool; N],
    /// The last row that ruled one out.
    witness: Option<usize>,
}

/// Why a cell has no single value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    Unreadable,
    Ambiguous,
    AgainstOption,
    AgainstRow(usize),
}

impl<const N: usize> Convention<N> {
    /// Any convention, or only the one that the user chose.
    pub fn new(chosen: Option<usize>) -> Self {
        let possible = std::array::from_fn(|at| chosen.is_none_or(|chosen| chosen == at));
        Self { possible, witness: None }
    }

    pub fn is_settled(&self) -> bool {
        self.possible.iter().filter(|possible| **possible).count() == 1
    }

    /// Rules out what a cell cannot be. One that fits nothing is reported when its row is read.
    pub fn observe<T>(&mut self, row: usize, readings: &Readings<T, N>) {
        let mut left = self.possible;
        for (possible, reading) in left.iter_mut().zip(readings) {
            *possible &= reading.is_some();
        }
        if left != self.possible && left.contains(&true) {
            *self = Self { possible: left, witness: Some(row) };
        }
    }

    /// The value on which all the remaining conventions agree.
    pub fn choose<T: PartialEq>(&self, readings: Readings<T, N>) -> Result<T, Doubt> {
        if readings.iter().all(Option::is_none) {
            return Err(Doubt::Unreadable);
        }
        let remaining = readings.into_iter().zip(self.possible).filter(|(_, possible)| *possible);
        let mut values = remaining.filter_map(|(reading, _)| reading);
        let value =
            values.next().ok_or(self.witness.map_or(Doubt::AgainstOption, Doubt::AgainstRow))?;
        if values.all(|other| other == value) { Ok(value) } else { Err(Doubt::Ambiguous) }
    }
}
