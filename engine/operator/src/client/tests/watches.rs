//! Lists, and when a cache counts as stale.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::mock::{Fault, MockServer, config_maps};
use crate::client::DynamicApi;
use crate::client::watch_cache::{STALE_AFTER, WatchCache, WatchTarget};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn a_quiet_watch_stays_current_without_listing_again() {
    let (server, client) = MockServer::start(3, 1);
    let cache =
        WatchCache::start(&client, WatchTarget::new(config_maps(), ""), drop, Arc::default());
    for _ in 0..300 {
        sleep(SECOND).await;
        assert_eq!(cache.contents.borrow().current().map(|objects| objects.len()), Some(3));
    }
    assert_eq!(server.pages.lock().unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_watch_without_a_sign_of_life_is_stale_until_it_works_again() {
    for fault in [Fault::Throttled, Fault::Silent, Fault::CutOff] {
        let (server, client) = MockServer::start(3, 1);
        let cache =
            WatchCache::start(&client, WatchTarget::new(config_maps(), ""), drop, Arc::default());
        // The first watch has just ended, which is the last sign of life.
        sleep(10 * SECOND).await;
        *server.fault.lock().unwrap() = Some(fault);
        sleep(SECOND + STALE_AFTER).await;
        for _ in 0..100 {
            assert!(cache.contents.borrow().is_stale(), "{fault:?}");
            assert!(cache.contents.borrow().current().is_none(), "{fault:?}");
            sleep(SECOND).await;
        }
        *server.fault.lock().unwrap() = None;
        sleep(19 * SECOND).await;
        assert!(cache.contents.borrow().current().is_some(), "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn large_objects_are_listed_whole_in_small_pages() {
    let (server, client) = MockServer::start(24, 500_000);
    let listed = DynamicApi::new(&client, config_maps(), "").list().await.unwrap();
    let names = Vec::from_iter(listed.into_iter().filter_map(|object| object.metadata.name));
    assert_eq!(names, Vec::from_iter((0..24).map(|index| format!("c{index}"))));
    assert_eq!(*server.pages.lock().unwrap(), [50, 5, 8, 8, 8]);
}
