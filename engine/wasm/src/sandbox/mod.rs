//! The wasmtime engine and the limits around it, shared by every protocol.

mod call;
mod compile;
mod copies;
mod guest_memory;
mod memory;
mod output;
mod pool;
mod state;
mod ticker;

use std::sync::Arc;

use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

pub(crate) use self::call::{Call, check_answer_size};
pub(crate) use self::compile::Compiler;
pub(crate) use self::copies::Copies;
pub(crate) use self::guest_memory::GuestMemory;
use self::memory::MemoryPools;
pub(crate) use self::output::{MAX_TEXT_BYTES, Stream, text};
use self::pool::Pool;
pub(crate) use self::state::State;
use self::ticker::Ticker;
use crate::error::SandboxError;

const GUEST_STACK_BYTES: usize = 512 << 10;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 200_000;
const MAX_TABLES: u32 = 4;
/// Python's runtime is linked from about 40.
const MAX_CORE_INSTANCES: u32 = 64;
/// jco links a script to its engine, and each has a memory. One in the pool reserves 4 GiB of address
/// space, which spares the guest's code its bounds checks.
const MAX_MEMORIES: u32 = 2;
const MIN_SLOTS: usize = 32;
const MAX_SLOTS: usize = 64;

pub(crate) struct Sandbox {
    engine: Engine,
    slots: Arc<Pool>,
    memory: MemoryPools,
    ticker: Ticker,
    cores: usize,
}

impl Sandbox {
    pub(crate) fn new() -> Result<Sandbox, SandboxError> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = (2 * cores).clamp(MIN_SLOTS, MAX_SLOTS);
        let engine = Engine::new(&pooled_config(count as u32)).or_else(|error| {
            tracing::info!("plugins run without a memory pool, and more slowly: {error:#}");
            Engine::new(&unpooled_config())
        });
        let engine = engine.map_err(SandboxError::Wasmtime)?;
        Ok(Sandbox {
            slots: Pool::new(count),
            memory: MemoryPools::new(cores),
            ticker: Ticker::new(engine.clone())?,
            engine,
            cores,
        })
    }
}

fn base_config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(GUEST_STACK_BYTES)
        .wasm_backtrace_max_frames(None)
        .wasm_memory64(false)
        .relaxed_simd_deterministic(true);
    config
}

fn pooled_config(slots: u32) -> Config {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_memories(slots * MAX_MEMORIES)
        .total_tables(slots * MAX_TABLES)
        .total_core_instances(slots * MAX_CORE_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_component_instance_size(16 << 20)
        .max_core_instance_size(16 << 20)
        .table_elements(MAX_TABLE_ELEMENTS)
        // Clearing the pages that a call touched is cheaper than faulting them in again.
        .linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    let mut config = base_config();
    config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool));
    config
}

/// For a process whose address space is capped.
fn unpooled_config() -> Config {
    let mut config = base_config();
    config
        .memory_reservation(0)
        .memory_reservation_for_growth(16 << 20)
        .memory_guard_size(64 << 10);
    config
}
