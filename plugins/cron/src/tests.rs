use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

#[track_caller]
fn assert_intervals(cases: &[(&str, u64)]) {
    for (schedule, seconds) in cases {
        assert_eq!(interval(schedule), Ok(Some(Duration::from_secs(*seconds))), "{schedule}");
    }
}

#[test]
fn a_step_starts_again_each_hour_and_day() {
    assert_intervals(&[
        ("* * * * *", MINUTE),
        ("*/5 * * * *", 5 * MINUTE),
        ("*/7 * * * *", 4 * MINUTE),
        ("*/7 3 * * *", 7 * MINUTE),
        ("10/45 * * * *", 15 * MINUTE),
        ("*/9999999999 * * * *", HOUR),
        ("0 */5 ? * ?", 4 * HOUR),
        ("0,59 0,23 * * *", MINUTE),
        ("0,59 0,23 * * mon", 59 * MINUTE),
        (" +0,, 9-17/4\t* * * ", 4 * HOUR),
    ]);
}

#[test]
fn months_have_their_own_lengths() {
    assert_intervals(&[
        ("0 0 1,31 * *", DAY),
        ("0 0 1,31 jan,MAR *", 29 * DAY),
        ("0 0 31 * *", 31 * DAY),
        ("0 0 */2 * *", DAY),
        ("0 0 1,28 2,3 *", DAY),
        ("0 0 1,31 1,12 *", DAY),
        ("0 0 29 2 *", 1461 * DAY),
    ]);
}

#[test]
fn either_day_field_is_enough_unless_one_is_a_wildcard() {
    assert_intervals(&[
        ("0 0 * * fri", 7 * DAY),
        ("0 0 */1 * fri", 7 * DAY),
        ("0 0 13,* * fri", 7 * DAY),
        ("0 0 13 * fri", DAY),
        ("0 0 1-31 * fri", DAY),
        ("0 0 1 * */7", DAY),
        ("0 0 30 2 Sun", 7 * DAY),
    ]);
}

#[test]
fn names_and_durations_stand_for_schedules() {
    assert_intervals(&[
        ("@hourly", HOUR),
        ("@daily", DAY),
        ("@midnight", DAY),
        ("@weekly", 7 * DAY),
        ("@monthly", 28 * DAY),
        ("@yearly", 365 * DAY),
        ("@annually", 365 * DAY),
        ("@every 1h30m", 90 * MINUTE),
        ("@every .1h", 6 * MINUTE),
        ("@every 299999ms", 299),
        ("@every 0", 1),
        ("@every -1h", 1),
        ("CRON_TZ=Europe/Oslo @hourly", HOUR),
        ("TZ=UTC  */2 * * * *", 2 * MINUTE),
    ]);
}

#[test]
fn a_schedule_that_never_fires_has_the_longest_interval() {
    for schedule in ["0 0 30 2 *", "* * 31 4,6,9,11 ?", ", * * * *"] {
        assert_eq!(fires(schedule.to_owned()), Ok(false), "{schedule}");
        assert_eq!(shortest_interval(schedule.to_owned()), Ok(NEVER), "{schedule}");
    }
    assert_eq!(fires("0 0 29 2 *".to_owned()), Ok(true));
}

#[test]
fn what_kubernetes_refuses_is_an_error() {
    for (schedule, reason) in [
        ("", "it needs 5 fields and has 0"),
        ("0 * * * * *", "it needs 5 fields and has 6"),
        ("60 * * * *", r#"the minute "60" is not from 0 to 59"#),
        ("0 0 L * *", r#"the day of the month "L" is not from 1 to 31"#),
        ("0 0 * * 7", r#"the day of the week "7" is not from 0 to 6"#),
        ("0 1-2-3 * * *", r#"the hour "2-3" is not from 0 to 23"#),
        ("0 0 * nov-feb *", r#"the month "nov-feb" runs backwards"#),
        ("*/0 * * * *", r#"the minute "*/0" needs a whole step above 0"#),
        ("*/2/2 * * * *", r#"the minute "*/2/2" needs a whole step above 0"#),
        ("@reboot", "Kubernetes knows no such name"),
        ("@every 1d", r#""1d" is not a duration such as 1h30m"#),
        ("@every 5", r#""5" is not a duration such as 1h30m"#),
        ("@every .h", r#"".h" is not a duration such as 1h30m"#),
        ("@every 3000000h", r#""3000000h" is not a duration such as 1h30m"#),
    ] {
        let error = Error::new(format!("{schedule:?} is no schedule: {reason}"));
        assert_eq!(interval(schedule), Err(error));
    }
}

/// A field's text, and apart from the parser the values that it means.
fn any_field(random: &mut Rng, first: u64, last: u64) -> (String, Vec<u64>) {
    let ends = [first, last, last - 1, last - 3];
    let [one, other] = [(); 2].map(|()| match random.bool() {
        true => ends[random.usize(..ends.len())],
        false => random.u64(first..=last),
    });
    let (low, high, step) = (one.min(other), one.max(other), random.usize(2..=last as usize));
    match random.u8(..8) {
        0 | 1 => ("*".to_owned(), (first..=last).collect()),
        2 => (format!("*/{step}"), (first..=last).step_by(step).collect()),
        3 => (format!("{low}-{high}/{step}"), (low..=high).step_by(step).collect()),
        4 => (format!("{one},{other}"), BTreeSet::from([low, high]).into_iter().collect()),
        _ => (one.to_string(), vec![one]),
    }
}

/// Every date from a Friday, 2083-01-01, to well past 2100, which is no leap year.
fn dates() -> Vec<(u64, u64, u64)> {
    let mut dates = Vec::new();
    for year in 2083..2133 {
        let february = if year % 4 == 0 && year != 2100 { 29 } else { 28 };
        for (month, days) in (1..).zip([31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
            for day in 1..=days {
                dates.push((month, day, (5 + dates.len() as u64) % 7));
            }
        }
    }
    dates
}

#[test]
fn the_interval_is_the_least_gap_among_all_runs_of_fifty_years() {
    let (mut random, dates) = (Rng::with_seed(7), dates());
    for _ in 0..120 {
        let fields = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)]
            .map(|(first, last)| any_field(&mut random, first, last));
        let schedule = fields.each_ref().map(|(text, _)| text.as_str()).join(" ");
        let either = fields[2].0 != "*" && fields[4].0 != "*";
        let [minutes, hours, days, months, weekdays] = fields.map(|(_, values)| values);
        let (mut previous, mut least) = (None, None);
        for (count, (month, day, weekday)) in (0..).zip(&dates) {
            let hits = u8::from(days.contains(day)) + u8::from(weekdays.contains(weekday));
            if !months.contains(month) || hits < 2 - u8::from(either) || least == Some(MINUTE) {
                continue;
            }
            for hour in &hours {
                for minute in &minutes {
                    let now = count * DAY + hour * HOUR + minute * MINUTE;
                    if let Some(before) = previous.replace(now) {
                        least = Some(least.unwrap_or(u64::MAX).min(now - before));
                    }
                }
            }
        }
        assert_eq!(interval(&schedule), Ok(least.map(Duration::from_secs)), "{schedule}");
    }
}
