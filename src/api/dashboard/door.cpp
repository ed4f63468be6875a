#include "api/dashboard/door.h"

#include <algorithm>

#include "api/native/routes.h"
#include "base/text.h"
#include "http/websocket.h"

// Placed by dsec_embed in web/CMakeLists.txt.
extern "C" const char web_index_html_begin, web_index_html_end, web_app_css_begin, web_app_css_end,
    web_app_js_begin, web_app_js_end, web_terminal_js_begin, web_terminal_js_end,
    web_screen_js_begin, web_screen_js_end, web_licenses_txt_begin, web_licenses_txt_end;

namespace dsec::api::dashboard {
namespace {

// The terminal makes style sheets of its own. No string can become markup or a script.
constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data: blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

struct Asset {
  std::string_view path;
  const char* type;
  std::string_view content;
};

std::optional<http::Response> asset_at(std::string_view path) {
  constexpr const char* script = "text/javascript; charset=utf-8";
  const auto assets = std::to_array<Asset>({
      {"/", "text/html; charset=utf-8", {&web_index_html_begin, &web_index_html_end}},
      {"/app.css", "text/css; charset=utf-8", {&web_app_css_begin, &web_app_css_end}},
      {"/app.js", script, {&web_app_js_begin, &web_app_js_end}},
      {"/terminal.js", script, {&web_terminal_js_begin, &web_terminal_js_end}},
      {"/screen.js", script, {&web_screen_js_begin, &web_screen_js_end}},
      {"/licenses.txt",
       "text/plain; charset=utf-8",
       {&web_licenses_txt_begin, &web_licenses_txt_end}},
  });
  for (const Asset& asset : assets) {
    if (asset.path != path) continue;
    return http::Response{.headers = {{"Content-Type", asset.type},
                                      {"Content-Security-Policy", content_policy},
                                      {"X-Content-Type-Options", "nosniff"},
                                      {"Cross-Origin-Opener-Policy", "same-origin"},
                                      {"Referrer-Policy", "no-referrer"},
                                      {"Cache-Control", "no-cache"}},
                          .body = std::string(asset.content)};
  }
  return std::nullopt;
}

// A browser lets a page set no header of a WebSocket but its list of protocols, and a URL would end
// up in logs. So the token is one of those: "token." and its bytes in hex.
std::optional<std::string> token_among_protocols(const http::Headers& headers) {
  constexpr std::string_view prefix = "token.";
  const std::string_view offered = http::find_header(headers, http::protocols_header).value_or("");
  for (std::string_view protocol : split(offered, ',')) {
    protocol = trim(protocol);
    if (!protocol.starts_with(prefix)) continue;
    std::string token;
    for (size_t at = prefix.size(); at < protocol.size(); at += 2) {
      const uint8_t byte = parse_number<uint8_t>(protocol.substr(at, 2), 16).value_or(0);
      // It becomes a header, which an API server passes on.
      if (byte <= ' ' || byte > '~') return std::nullopt;
      token += static_cast<char>(byte);
    }
    return token;
  }
  return std::nullopt;
}

}  // namespace

http::Handler door_handler(const Services& services) {
  return [native = native_handler(services)](http::Exchange& exchange) -> Task<> {
    const http::Request& request = exchange.request();
    const std::string_view target = request.target;
    if (target.starts_with(proxy_root)) {
      const Failure refusal =
          not_found("sandboxes' ports are not served at the dashboard's address");
      co_return co_await reply_with_error(exchange, refusal.error());
    }
    if (request.method == "GET" || request.method == "HEAD") {
      if (const auto asset = asset_at(target.substr(0, target.find('?'))))
        co_return co_await exchange.reply(*asset);
    }
    if (const std::optional<std::string> token = token_among_protocols(request.headers))
      exchange.add_to_request({"Authorization", "Bearer " + *token});
    co_await native(exchange);
  };
}

}  // namespace dsec::api::dashboard
