#include "egress/policy/url.h"

#include <curl/curl.h>

#include <cctype>
#include <memory>

#include "base/text.h"

namespace dsec::egress {
namespace {

std::string part_of(CURLU* handle, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  if (curl_url_get(handle, part, &text, flags) != CURLUE_OK) return "";
  std::string copy = text;
  curl_free(text);
  return copy;
}

// Each text is read relative to the one before it.
Result<Url> read_url(std::initializer_list<std::string_view> texts) {
  Failure bad = invalid_request("not an http:// or https:// URL");
  const std::unique_ptr<CURLU, void (*)(CURLU*)> owner(curl_url(), curl_url_cleanup);
  CURLU* handle = owner.get();
  for (const std::string_view text : texts) {
    if (text.empty() || text.contains('\0') ||
        curl_url_set(handle, CURLUPART_URL, std::string(text).c_str(), 0) != CURLUE_OK) {
      return bad;
    }
  }
  const std::string scheme = part_of(handle, CURLUPART_SCHEME);
  const std::string host = part_of(handle, CURLUPART_HOST);
  const std::optional<Ip> ip = Ip::parse(split_port(host).first);
  const std::string port = part_of(handle, CURLUPART_PORT, CURLU_DEFAULT_PORT);
  Url url = {.is_https = scheme == "https",
             .host = ip ? ip->text() : plain_name(host).value_or(""),
             .port = parse_number<uint16_t>(port).value_or(0),
             .path = part_of(handle, CURLUPART_PATH)};
  if ((!url.is_https && scheme != "http") || url.host.empty() || url.port == 0) return bad;
  if (const std::string query = part_of(handle, CURLUPART_QUERY); !query.empty())
    url.path += "?" + query;
  url.login = concat(part_of(handle, CURLUPART_USER, CURLU_URLDECODE), ":",
                     part_of(handle, CURLUPART_PASSWORD, CURLU_URLDECODE));
  if (url.login == ":") url.login.clear();
  return url;
}

}  // namespace

Result<Url> Url::parse(std::string_view text) { return read_url({text}); }

Result<Url> Url::resolve(std::string_view reference) const { return read_url({text(), reference}); }

std::string Url::authority() const {
  const std::string shown = host.contains(':') ? concat("[", host, "]") : host;
  return port == (is_https ? 443 : 80) ? shown : concat(shown, ":", port);
}

std::string Url::text() const {
  return concat(is_https ? "https://" : "http://", authority(), path);
}

Url Url::beneath(std::string_view rest) const {
  Url longer = *this;
  if (!path.ends_with('/')) longer.path += '/';
  longer.path += rest;
  return longer;
}

std::string percent_decoded(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const bool is_escape = text[0] == '%' && text.size() >= 3;
    const auto byte = is_escape ? parse_number<uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    out += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return out;
}

std::string percent_encoded(std::string_view text) {
  std::string out;
  for (const char& letter : text) {
    const std::string_view one(&letter, 1);
    const bool is_plain = std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                          std::string_view("-._~").contains(letter);
    out += is_plain ? std::string(one) : "%" + to_hex(one);
  }
  return out;
}

}  // namespace dsec::egress
