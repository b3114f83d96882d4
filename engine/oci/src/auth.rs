//! Answers a registry's `WWW-Authenticate` challenge, with a token or with the password itself.

use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderValue, Method};
use http_auth::ChallengeParser;
use serde_json::Value;

use crate::request::{header_value, parse_url};
use crate::{Client, Credentials, Error, Request, Response};

/// What a token is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reading a repository.
    Pull,
    /// Reading and writing a repository.
    Push,
}

impl Access {
    pub(crate) fn scope(self, repository: &str) -> String {
        match self {
            Access::Pull => format!("repository:{repository}:pull"),
            Access::Push => format!("repository:{repository}:pull,push"),
        }
    }
}

/// The token service that a `Bearer` challenge names.
struct TokenService {
    realm: String,
    service: Option<String>,
}

/// The `Authorization` header that answers the challenge in `response`.
pub(crate) async fn answer_challenge(
    client: &Client,
    response: &Response,
    scope: &str,
    credentials: Option<&Credentials>,
) -> Result<HeaderValue, Error> {
    match (TokenService::named_in(response), credentials) {
        (Some(service), _) => {
            let token = service.token(client, scope, credentials).await?;
            authorization(&format!("Bearer {token}"))
        }
        (None, Some(credentials)) => authorization(&credentials.basic),
        (None, None) => Err(Error::CredentialsRequired),
    }
}

fn authorization(value: &str) -> Result<HeaderValue, Error> {
    let mut value = header_value(&AUTHORIZATION, value)?;
    value.set_sensitive(true);
    Ok(value)
}

impl TokenService {
    fn named_in(response: &Response) -> Option<TokenService> {
        let header = response.headers.get(WWW_AUTHENTICATE)?.to_str().ok()?;
        let bearer = ChallengeParser::new(header)
            .map_while(Result::ok)
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        let parameter = |name: &str| {
            let (_, value) =
                bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            Some(value.to_unescaped())
        };
        Some(TokenService { realm: parameter("realm")?, service: parameter("service") })
    }

    async fn token(
        &self,
        client: &Client,
        scope: &str,
        credentials: Option<&Credentials>,
    ) -> Result<String, Error> {
        let mut url = parse_url(&self.realm)?;
        url.query_pairs_mut()
            .extend_pairs(self.service.iter().map(|service| ("service", service)))
            .append_pair("scope", scope);
        let mut request = Request::new(Method::GET, url);
        if let Some(credentials) = credentials {
            request.headers.insert(AUTHORIZATION, authorization(&credentials.basic)?);
        }
        let response = client.send(request).await?;
        if !response.status.is_success() {
            return Err(Error::TokenRefused(response.status));
        }
        let answer: Value = serde_json::from_slice(&response.body).map_err(|_| Error::NotJson)?;
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        token.map(str::to_owned).ok_or(Error::CredentialsRequired)
    }
}
