//! The Roles and ClusterRoles that are bound to a user.

use celgate_cel::Value;

use super::lookup_cache::{CachedAnswer, LookupCache};
use crate::document::{at, text};
use crate::lookup::{Collection, LookupError};

pub(crate) const RBAC_VERSION: &str = "rbac.authorization.k8s.io/v1";

impl<'r> LookupCache<'r> {
    /// The bound roles of one `kind`, sorted. A Role is written `NAMESPACE:NAME`. As in Kyverno, a
    /// ClusterRole counts even if a RoleBinding grants it in one namespace alone.
    pub(super) fn roles(&self, user_info: Value<'_>, kind: &str) -> CachedAnswer<'r> {
        let user = text(user_info, "username");
        let groups = at(user_info, &["groups"]).as_list().unwrap_or_default();
        let groups = Vec::from_iter(groups.iter().filter_map(|group| group.as_str()));
        self.get_or_ask(format!("roles {kind} {user:?} {groups:?}"), || {
            let mut bindings = self.bindings("rolebindings")?.to_vec();
            if kind == "ClusterRole" {
                bindings.extend(self.bindings("clusterrolebindings")?);
            }
            bindings.retain(|binding| {
                text(at(*binding, &["roleRef"]), "kind") == kind && binds(*binding, user, &groups)
            });
            let mut names = Vec::from_iter(bindings.into_iter().map(|binding| {
                let name = text(at(binding, &["roleRef"]), "name");
                if kind == "Role" {
                    format!("{}:{name}", namespace(binding))
                } else {
                    name.to_owned()
                }
            }));
            names.sort();
            names.dedup();
            Ok(Value::List(
                self.arena.alloc_slice_fill_iter(names.iter().map(|it| self.string(it))),
            ))
        })
    }

    fn bindings(&self, plural: &str) -> Result<&'r [Value<'r>], LookupError> {
        match self.list(&Collection::new(RBAC_VERSION, plural, "")) {
            Ok([]) | Err(LookupError::Unanswered) if self.is_offline() => {
                self.assume(format!("the state has no {plural}, so none gives the user a role"));
                Ok(&[])
            }
            listed => listed,
        }
    }
}

fn namespace(binding: Value<'_>) -> &str {
    text(at(binding, &["metadata"]), "namespace")
}

fn binds(binding: Value<'_>, user: &str, groups: &[&str]) -> bool {
    at(binding, &["subjects"]).as_list().unwrap_or_default().iter().any(|subject| {
        let name = text(*subject, "name");
        match (text(*subject, "kind"), text(*subject, "namespace")) {
            ("User", _) => name == user,
            ("Group", _) => groups.contains(&name),
            ("ServiceAccount", own) => {
                let namespace = if own.is_empty() { namespace(binding) } else { own };
                let account = user.strip_prefix("system:serviceaccount:");
                account.and_then(|account| account.split_once(':')) == Some((namespace, name))
            }
            _ => false,
        }
    })
}
