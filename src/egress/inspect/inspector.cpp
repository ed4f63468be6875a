#include "egress/inspect/inspector.h"

#include "base/lower_case.h"
#include "base/text.h"
#include "egress/inspect/client_hello.h"
#include "egress/policy/names.h"

namespace dsec::egress {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t longest_chunk_line = 4096;

}  // namespace

bool Inspector::feed(std::string_view bytes, std::string& out) {
  held_ += bytes;
  return run(out);
}

bool Inspector::give_up(std::string& out) { return turn_opaque() != Step::denied && run(out); }

bool Inspector::settle_upgrade(bool is_granted, std::string& out) {
  state_ = is_granted ? State::through : State::head;
  return run(out);
}

bool Inspector::run(std::string& out) {
  unread_ = held_;
  Step step = Step::again;
  while (step == Step::again && !unread_.empty() && state_ != State::upgrade) {
    if (state_ == State::through) {
      pass(unread_.size(), out);
    } else if (state_ == State::head) {
      step = is_first_ && unread_[0] == '\x16' ? read_hello(out) : read_head(out);
    } else if (state_ == State::body || state_ == State::chunk) {
      const size_t count = std::min<uint64_t>(remaining_, unread_.size());
      pass(count, out);
      remaining_ -= count;
      if (remaining_ == 0) state_ = state_ == State::body ? State::head : State::chunk_end;
    } else {
      step = read_chunk_line(out);
    }
  }
  held_.erase(0, held_.size() - std::exchange(unread_, {}).size());
  return step != Step::denied;
}

void Inspector::pass(size_t count, std::string& out) {
  out += unread_.substr(0, count);
  unread_.remove_prefix(count);
}

Inspector::Step Inspector::turn_opaque() {
  if (!options_.accept(std::nullopt) || !options_.proxy_origin.empty()) return Step::denied;
  state_ = State::through;
  return Step::again;
}

bool Inspector::accept_authority(std::string_view authority) const {
  const auto [host, port] = split_port(authority);
  // Anything after the colon but a port could be a password, with another host behind it.
  const bool is_sound = !port || parse_number<uint16_t>(*port).has_value();
  const std::optional<std::string> name = is_sound ? plain_name(host) : std::nullopt;
  // No rule matches a text that ends with a space, whatever comes before.
  return options_.accept(name.value_or(concat(authority.substr(0, 253), " ")));
}

Inspector::Step Inspector::read_hello(std::string& out) {
  const ClientHello hello = read_client_hello(unread_);
  if (hello.state == ClientHello::State::partial) return Step::wait;
  if (hello.server_name.empty() || !options_.proxy_origin.empty()) return turn_opaque();
  if (!accept_authority(hello.server_name)) return Step::denied;
  state_ = State::through;
  pass(unread_.size(), out);
  return Step::again;
}

Inspector::Step Inspector::read_head(std::string& out) {
  // Some clients send an empty line after a body.
  if (!is_first_ && unread_ == "\r") return Step::wait;
  if (!is_first_ && unread_.starts_with("\r\n")) {
    pass(2, out);
    return Step::again;
  }
  if (!may_start_http(unread_)) return turn_opaque();
  const std::string_view text = unread_.substr(0, longest_http_head);
  for (size_t end = text.find('\n', searched_); end != npos; end = text.find('\n', end + 1)) {
    const std::string_view so_far = text.substr(0, end + 1);
    const bool is_first_line = text.rfind('\n', end - 1) == npos;
    if (is_first_line ? !is_request_line(so_far) : !so_far.ends_with("\r\n")) return turn_opaque();
    if (!so_far.ends_with("\n\r\n")) continue;
    searched_ = 0;
    const std::optional<HttpHead> head = HttpHead::parse(so_far);
    return head ? pass_request(*head, so_far.size(), out) : turn_opaque();
  }
  searched_ = text.size();
  return text.size() == longest_http_head ? turn_opaque() : Step::wait;
}

Inspector::Step Inspector::pass_request(const HttpHead& head, size_t size, std::string& out) {
  const std::optional<std::string_view> host = head.header("host");
  const std::optional<std::string_view> authority = head.authority();
  if (host && !accept_authority(*host)) return Step::denied;
  if (authority && !accept_authority(*authority)) return Step::denied;
  if ((!host && !authority) || head.method == "CONNECT") return turn_opaque();
  // A proxy would show its login in the answer to this.
  const bool is_for_proxy = !options_.proxy_origin.empty();
  if (is_for_proxy && head.method == "TRACE") return turn_opaque();

  // Responses are not followed, so only the first can be told from the body of another. Any other
  // protocol, such as HTTP/2, could name further hosts, and a proxy might go on reading requests.
  const std::optional<std::string_view> upgrade = head.header("upgrade");
  const bool may_upgrade = upgrade && is_first_ && !is_for_proxy &&
                           lower_case(*upgrade) == "websocket" && !head.is_chunked &&
                           head.body_size == 0;
  if (upgrade && !may_upgrade && options_.is_tolerant) return turn_opaque();
  if (is_for_proxy) {
    std::string text = head.without_upgrade(options_.proxy_origin + head.path());
    out += text.insert(text.size() - 2, options_.proxy_headers);
  } else if (upgrade && !may_upgrade) {
    out += head.without_upgrade(head.target);
  } else {
    out += unread_.substr(0, size);
  }
  unread_.remove_prefix(size);
  is_first_ = false;
  remaining_ = head.body_size;
  if (may_upgrade) state_ = State::upgrade;
  if (head.is_chunked) state_ = State::chunk_size;
  if (remaining_ > 0) state_ = State::body;
  return Step::again;
}

Inspector::Step Inspector::read_chunk_line(std::string& out) {
  const size_t end = unread_.substr(0, longest_chunk_line).find('\n');
  if (end == npos) return unread_.size() < longest_chunk_line ? Step::wait : turn_opaque();
  const std::string_view line = unread_.substr(0, end + 1);
  // Servers differ on whether a quote hides the end of a line.
  if (!is_clean_line(line) || (state_ == State::chunk_size && line.contains('"')))
    return turn_opaque();
  if (state_ == State::chunk_size) {
    const std::string_view digits = line.substr(0, line.find_first_of(";\r"));
    const std::optional<uint32_t> size = parse_number<uint32_t>(digits, 16);
    if (!size) return turn_opaque();
    remaining_ = *size;
    state_ = remaining_ > 0 ? State::chunk : State::trailer;
  } else if (line == "\r\n") {
    state_ = state_ == State::trailer ? State::head : State::chunk_size;
  } else if (state_ == State::chunk_end || lower_case(line).starts_with("host")) {
    return turn_opaque();
  }
  pass(line.size(), out);
  return Step::again;
}

}  // namespace dsec::egress
