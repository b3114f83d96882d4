//! One of a schedule's five fields, read by the rules of robfig/cron, which Kubernetes uses.

/// What a field may hold.
pub(crate) struct Unit {
    name: &'static str,
    first: u32,
    last: u32,
    /// Words for the values from `first` on.
    words: &'static [&'static str],
}

pub(crate) const MINUTE: Unit = Unit { name: "minute", first: 0, last: 59, words: &[] };
pub(crate) const HOUR: Unit = Unit { name: "hour", first: 0, last: 23, words: &[] };
pub(crate) const DAY: Unit = Unit { name: "day of the month", first: 1, last: 31, words: &[] };
pub(crate) const MONTH: Unit = Unit {
    name: "month",
    first: 1,
    last: 12,
    words: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
pub(crate) const WEEKDAY: Unit = Unit {
    name: "day of the week",
    first: 0,
    last: 6,
    words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"],
};

/// A set of values.
#[derive(Clone, Copy, Default)]
pub(crate) struct Field {
    bits: u64,
    /// Whether it has a `*` or `?` that no step thins out. `1-31` has none, and that matters.
    pub(crate) is_wildcard: bool,
}

impl Field {
    pub(crate) fn has(self, value: u32) -> bool {
        self.bits >> value & 1 == 1
    }

    pub(crate) fn values(self) -> impl Iterator<Item = u32> {
        (0..u64::BITS).filter(move |value| self.has(*value))
    }
}

impl Unit {
    pub(crate) fn parse(&self, text: &str) -> Result<Field, String> {
        let mut field = Field::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            self.add(&mut field, part).map_err(|reason| format!("the {} {reason}", self.name))?;
        }
        Ok(field)
    }

    fn add(&self, field: &mut Field, part: &str) -> Result<(), String> {
        let (range, step) = split(part, '/');
        let (low, high) = split(range, '-');
        let is_wildcard = matches!(low, "*" | "?");
        let (first, last) = match (high, step) {
            _ if is_wildcard => (self.first, self.last),
            (Some(high), _) => (self.value(low)?, self.value(high)?),
            (None, Some(_)) => (self.value(low)?, self.last),
            (None, None) => (self.value(low)?, self.value(low)?),
        };
        if first > last {
            return Err(format!("{range:?} runs backwards"));
        }
        let step = step.unwrap_or("1").parse::<i64>().ok().filter(|step| *step > 0);
        let step = step.ok_or_else(|| format!("{part:?} needs a whole step above 0"))?;
        for value in (first..=last).step_by(usize::try_from(step).unwrap_or(usize::MAX)) {
            field.bits |= 1 << value;
        }
        field.is_wildcard |= is_wildcard && step == 1;
        Ok(())
    }

    fn value(&self, text: &str) -> Result<u32, String> {
        let mut named = (self.first..).zip(self.words);
        let named = named.find(|(_, word)| word.eq_ignore_ascii_case(text));
        let value = named.map(|(value, _)| value).or_else(|| text.parse().ok());
        value
            .filter(|value| (self.first..=self.last).contains(value))
            .ok_or_else(|| format!("{text:?} is not from {} to {}", self.first, self.last))
    }
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}
