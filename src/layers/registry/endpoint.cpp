#include "layers/registry/endpoint.h"

#include <cerrno>

#include "base/text.h"
#include "layers/digest.h"
#include "layers/registry/docker_config.h"

namespace dsec::layers::registry {

Result<Reply> Endpoint::get(const std::string& repository, const std::string& path,
                            const web::Headers& headers, const std::stop_token& stop) {
  DSEC_ASSIGN(const std::string chosen, scheme(stop));
  const std::string url =
      concat(chosen, "://", address_.authority, address_.path, repository, "/", path);
  Result<Reply> reply = send_with_login(repository, {.url = url, .headers = headers, .stop = stop});
  if (!reply && reply.error().code == ErrorCode::platform_fault) {
    // It may come back speaking the other one.
    const std::lock_guard lock(mutex_);
    scheme_ = address_.scheme;
  }
  return reply;
}

void Endpoint::set_aside() {
  const std::lock_guard lock(mutex_);
  set_aside_until_ = after_seconds(60);
}

bool Endpoint::is_set_aside() {
  const std::lock_guard lock(mutex_);
  return Clock::now() < set_aside_until_;
}

Result<std::string> Endpoint::scheme(const std::stop_token& stop) {
  {
    const std::lock_guard lock(mutex_);
    if (!scheme_.empty()) return scheme_;
  }
  auto ping = [&](std::string_view with) {
    return transport_->send_once(
        {.url = concat(with, "://", address_.authority, address_.path), .stop = stop}, {},
        address_);
  };
  Result<Reply> reply = ping("https");
  if (!reply && reply.error().system_errno != EKEYREJECTED) {
    Result<Reply> plain = ping("http");
    // 400 is what a TLS port says to plain HTTP.
    if (plain && plain->head().status != 400) reply = std::move(plain);
  }
  if (!reply) return Failure(std::move(reply.error()));
  reply->discard();
  const std::lock_guard lock(mutex_);
  return scheme_ = reply->url.scheme;
}

Result<Reply> Endpoint::send_with_login(const std::string& repository,
                                        const web::Request& request) {
  DSEC_ASSIGN(const web::Url url, web::parse_url(request.url));
  // A grant must not follow an insecure registry from HTTPS down to HTTP.
  const std::string key = concat(url.scheme, " ", repository);
  notice_new_logins(url.authority);
  std::optional<Grant> grant = known_grant(key);
  DSEC_ASSIGN(Reply reply,
              transport_->send(request, grant ? grant->authorization : Authorization(), address_));
  // A host that we were redirected to has no say about logins.
  auto answers = [&](int status) {
    return reply.head().status == status && reply.url.origin() == url.origin();
  };
  // ECR answers a login that has expired with 403, and ECR Public with 400.
  if (grant && (answers(400) || answers(403))) {
    reply.discard();
    grant.reset();
    keep_grant(key, std::nullopt);
    DSEC_ASSIGN(reply, transport_->send(request, {}, address_));
  }
  if (answers(401)) {
    keep_grant(key, std::nullopt);
    DSEC_ASSIGN(const Grant fresh,
                obtain_grant(*transport_, address_, repository, reply, request.stop));
    grant = fresh;
    keep_grant(key, grant);
    DSEC_ASSIGN(reply, transport_->send(request, fresh.authorization, address_));
  }
  if (reply.head().ok()) return reply;
  Failure failure = failure_of(reply);
  if (!grant || failure.error().retryable) return failure;
  // A helper may have a new login by the next time.
  keep_grant(key, std::nullopt);
  std::string& message = failure.error().message;
  message += " when asked " + grant->authorization.how;
  if (failure.error().code != ErrorCode::permission_denied) return failure;
  return grant->denial(message + "; the repository may be private, or may not exist");
}

void Endpoint::notice_new_logins(const std::string& host) {
  const std::string now = digest_of(read_docker_config(transport_->docker_config()).value_or(""));
  const std::lock_guard lock(mutex_);
  const std::string before = std::exchange(config_digest_, now);
  if (before.empty() || before == now) return;
  grants_.clear();
  // Logging in is the usual answer to a limit.
  transport_->pacer().end_pause(host);
}

std::optional<Grant> Endpoint::known_grant(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = grants_.find(key);
  if (found == grants_.end() || found->second.expires <= Clock::now()) return std::nullopt;
  return found->second;
}

void Endpoint::keep_grant(const std::string& key, const std::optional<Grant>& grant) {
  constexpr size_t most_grants = 1024;
  const std::lock_guard lock(mutex_);
  grants_.erase(key);
  if (grants_.size() >= most_grants) grants_.clear();
  if (grant) grants_.emplace(key, *grant);
}

}  // namespace dsec::layers::registry
