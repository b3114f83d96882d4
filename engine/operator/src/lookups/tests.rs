//! How many lists the API server is asked for, and what happens past the memory limit.

use celgate::Collection;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::cache::ClusterCache;
use crate::Settings;
use crate::client::tests::mock::{Fault, MockServer};
use crate::client::watch_cache::STALE_AFTER;

async fn count(cache: &ClusterCache, namespace: &str) -> Result<usize, String> {
    let listed = cache.list(&Collection::new("v1", "configmaps", namespace)).await;
    listed.map(|objects| objects.len()).map_err(|error| error.to_string())
}

#[tokio::test(start_paused = true)]
async fn requests_share_the_list_of_a_watch_that_syncs() {
    for (namespace, most_lists) in [("", 1), ("shop", 3)] {
        let (server, client) = MockServer::start(10, 1);
        let cache = ClusterCache::new(&client, "celgate", &Settings::default());
        assert_eq!(join_all((0..40).map(|_| count(&cache, namespace))).await, vec![Ok(10); 40]);
        assert!(server.pages.lock().unwrap().len() <= most_lists, "{:?}", server.pages);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stale_cache_answers_no_lookup() {
    let (server, client) = MockServer::start(10, 1);
    let cache = ClusterCache::new(&client, "celgate", &Settings::default());
    assert_eq!(count(&cache, "shop").await, Ok(10));
    *server.fault.lock().unwrap() = Some(Fault::Silent);
    sleep(2 * STALE_AFTER).await;
    assert!(cache.watches.any_stale());
    assert!(count(&cache, "shop").await.unwrap_err().contains("did not answer"));
}

#[tokio::test(start_paused = true)]
async fn a_list_that_fits_nowhere_is_an_error_and_frees_its_memory() {
    let (_server, client) = MockServer::start(20, 100_000);
    let settings = Settings { lookup_memory_bytes: 1 << 20, ..Settings::default() };
    let cache = ClusterCache::new(&client, "celgate", &settings);
    assert!(count(&cache, "").await.unwrap_err().contains("--lookup-memory"));
    assert!(cache.watches.usage()["configmaps"].is_bypassed);
    assert_eq!(cache.watches.bytes(), 0);
}
