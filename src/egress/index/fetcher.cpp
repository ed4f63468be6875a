#include "egress/index/fetcher.h"

#include <curl/curl.h>

#include "base/text.h"
#include "egress/trap/routes.h"

namespace dsec::egress {
namespace {

constexpr int most_redirects = 8;
constexpr long connect_seconds = 30;
// A mirror may first fetch the whole of a large file itself.
constexpr long stall_seconds = 300;
constexpr size_t longest_error_page = MiB;

using List = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

List list_of(const std::string& line) {
  return {curl_slist_append(nullptr, line.c_str()), curl_slist_free_all};
}

struct Transfer {
  CURL* easy;
  const Fetcher::Order& order;
  const Connection& connection;
  Fetcher::Answer answer;
  size_t received = 0;
  Result<> taken;

  void read_head() {
    const char* type = nullptr;
    curl_off_t size = -1;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &answer.status);
    curl_easy_getinfo(easy, CURLINFO_CONTENT_TYPE, &type);
    curl_easy_getinfo(easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &size);
    answer.content_type = type != nullptr ? type : "";
    if (size >= 0) answer.size = size;
  }

  static size_t on_body(char* data, size_t /*one*/, size_t size, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    if (transfer.received == 0) transfer.read_head();
    transfer.received += size;
    if (transfer.answer.status != 200) return transfer.received > longest_error_page ? 0 : size;
    transfer.taken = transfer.order.take(transfer.answer, {data, size});
    return transfer.taken ? size : 0;
  }

  static int on_progress(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<Transfer*>(self)->connection.is_cut() ? 1 : 0;
  }
};

}  // namespace

Fetcher::Fetcher(const Connection& connection, Resolver& resolver)
    : connection_(connection), resolver_(resolver), easy_(curl_easy_init(), curl_easy_cleanup) {}

// Gives libcurl the addresses that were checked, so that it looks nothing up.
Result<std::string> Fetcher::pin_addresses(const Order& order, const Url& url, const Url* proxy) {
  if (order.approve) DSEC_TRY(order.approve(url, std::nullopt));
  const bool is_home = url.has_origin_of(order.home);
  Result<std::vector<Ip>> addresses;
  if (!is_home)
    addresses =
        resolver_.resolve(order.site, url.host, proxy != nullptr ? Lookup::brief : Lookup::exact);
  for (const Ip& ip : addresses.value_or(std::vector<Ip>())) {
    const Place place = place_of({ip, url.port});
    if (order.site.is_api(place) ||
        (order.site.is_closed(place) && !any_contains(order.service.cidrs, place.peer))) {
      return platform_fault(concat("it leads to ", url.authority(), ", whose address is closed"));
    }
    if (order.approve) DSEC_TRY(order.approve(url, place));
  }
  const Url& first_hop = proxy != nullptr ? *proxy : url;
  if (is_home || proxy != nullptr)
    addresses = resolver_.resolve(order.site, first_hop.host, Lookup::operators);
  if (!addresses) return platform_fault(addresses.error().message);
  Texts shown;
  for (const Ip& ip : *addresses)
    shown.push_back(ip.is_v4() ? ip.text() : concat("[", ip.text(), "]"));
  return concat(first_hop.host, ":", first_hop.port, ":", join(shown, ","));
}

Result<Fetcher::Answer> Fetcher::get_once(const Order& order, const Url& url) {
  CURL* easy = easy_.get();
  if (easy == nullptr) return system_failure("libcurl", ENOMEM);
  const Url* proxy = order.site.proxy_for(url.host, !url.is_https);
  DSEC_ASSIGN(const std::string pinned, pin_addresses(order, url, proxy));
  const List addresses = list_of(pinned);
  const List headers = list_of("Accept: " + (order.accept.empty() ? "*/*" : order.accept));
  Transfer transfer = {easy, order, connection_, {.url = url}};

  curl_easy_reset(easy);
  curl_easy_setopt(easy, CURLOPT_URL, url.text().c_str());
  if (!Ip::parse((proxy != nullptr ? *proxy : url).host))
    curl_easy_setopt(easy, CURLOPT_RESOLVE, addresses.get());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "dsec-gateway");
  curl_easy_setopt(easy, CURLOPT_NOBODY, order.wants_body ? 0L : 1L);
  if (!order.accept.empty()) curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
  if (url.has_origin_of(order.home) && !order.home.login.empty())
    curl_easy_setopt(easy, CURLOPT_USERPWD, order.home.login.c_str());
  curl_easy_setopt(
      easy, CURLOPT_PROXY,
      proxy != nullptr ? concat(proxy->authority(), proxy->port == 80 ? ":80" : "").c_str() : "");
  if (proxy != nullptr && !proxy->login.empty()) {
    const size_t colon = proxy->login.find(':');
    curl_easy_setopt(easy, CURLOPT_PROXYUSERNAME, proxy->login.substr(0, colon).c_str());
    curl_easy_setopt(easy, CURLOPT_PROXYPASSWORD, proxy->login.substr(colon + 1).c_str());
  }
  const std::string& certificates = order.site.settings.certificates;
  curl_blob trusted = {const_cast<char*>(certificates.data()), certificates.size(),
                       CURL_BLOB_NOCOPY};
  if (!certificates.empty()) curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &trusted);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, connect_seconds);
  curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, stall_seconds);
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 128L << 10);
  curl_easy_setopt(easy, CURLOPT_MAXCONNECTS, 2L);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, Transfer::on_body);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, Transfer::on_progress);
  curl_easy_setopt(easy, CURLOPT_XFERINFODATA, &transfer);

  const CURLcode code = curl_easy_perform(easy);
  curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 1L);
  DSEC_TRY(transfer.taken);
  if (code != CURLE_OK) return platform_fault(concat(url.host, ": ", curl_easy_strerror(code)));
  transfer.read_head();
  return transfer.answer;
}

Result<Fetcher::Answer> Fetcher::get(const Order& order) {
  Url url = order.url;
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    DSEC_ASSIGN(Answer answer, get_once(order, url));
    const char* next = nullptr;
    curl_easy_getinfo(easy_.get(), CURLINFO_REDIRECT_URL, &next);
    if (answer.status / 100 != 3 || next == nullptr) return answer;
    Result<Url> parsed = Url::parse(next);
    if (!parsed) return platform_fault(concat(url.host, " redirects to what is not a web address"));
    url = std::move(*parsed);
  }
  return platform_fault(concat(order.url.host, " redirects in a circle"));
}

}  // namespace dsec::egress
