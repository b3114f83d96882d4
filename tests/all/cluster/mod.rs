//! `serve --cluster`, installed by the chart.

mod chart_values;
mod permissions;
