#include "layers/web/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <memory>

#include "base/lower_case.h"
#include "base/text.h"

namespace dsec::layers::web {
namespace {

class ParsedUrl {
 public:
  // After the first call, `text` may be relative.
  Result<> set(const std::string& text) {
    if (text.contains('\0')) return invalid_request("a URL is malformed: it holds a NUL");
    const CURLUcode code = curl_url_set(url_.get(), CURLUPART_URL, text.c_str(), CURLU_PATH_AS_IS);
    if (code != CURLUE_OK) {
      return invalid_request(concat("a URL is malformed: ", curl_url_strerror(code)));
    }
    const std::string scheme = part(CURLUPART_SCHEME);
    if (scheme != "http" && scheme != "https") {
      return invalid_request(concat("a URL has the scheme ", quote(scheme), ", not http or https"));
    }
    if (!part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty()) {
      return invalid_request("a URL may not hold a user or a password");
    }
    return {};
  }

  std::string part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(url_.get(), which, &text, flags) != CURLUE_OK) return "";
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return text;
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> url_{curl_url(), curl_url_cleanup};
};

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("-._~").contains(c);
}

}  // namespace

Result<Url> parse_url(const std::string& text) {
  ParsedUrl parsed;
  DSEC_TRY(parsed.set(text));
  const std::string host = lower_case(parsed.part(CURLUPART_HOST));
  const std::string port = parsed.part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  return Url{.scheme = parsed.part(CURLUPART_SCHEME),
             .host = host,
             .authority = port.empty() ? host : concat(host, ":", port),
             .path = parsed.part(CURLUPART_PATH),
             .query = parsed.part(CURLUPART_QUERY)};
}

Result<std::string> resolve_url(const std::string& base, const std::string& location) {
  ParsedUrl parsed;
  DSEC_TRY(parsed.set(base));
  DSEC_TRY(parsed.set(location));
  return parsed.part(CURLUPART_URL);
}

bool is_loopback(std::string_view host) {
  if (host == "localhost" || host.ends_with(".localhost")) return true;
  if (host.starts_with('[') && host.ends_with(']')) {
    const std::string inside(host.substr(1, host.size() - 2));
    in6_addr address{};
    return inet_pton(AF_INET6, inside.c_str(), &address) == 1 && IN6_IS_ADDR_LOOPBACK(&address);
  }
  in_addr address{};
  return inet_pton(AF_INET, std::string(host).c_str(), &address) == 1 &&
         ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}

std::string percent_encode(std::string_view text, std::string_view keep) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_unreserved(c) || keep.contains(c)) {
      out += c;
    } else {
      out += {'%', digits[byte >> 4], digits[byte & 15]};
    }
  }
  return out;
}

std::string percent_decode(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto byte = text.size() >= 3 && text[0] == '%'
                          ? parse_number<uint8_t>(text.substr(1, 2), 16)
                          : std::nullopt;
    out += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return out;
}

}  // namespace dsec::layers::web
