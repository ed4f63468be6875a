#include "layers/web/transfer.h"

#include <algorithm>

#include "base/lower_case.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/abandoned.h"
#include "layers/positioned_io.h"

namespace dsec::layers::web {
namespace {

constexpr size_t longest_head = 256 * KiB;

bool may_pass(CURLcode code) {
  constexpr std::array passing{CURLE_COULDNT_RESOLVE_PROXY,
                               CURLE_COULDNT_RESOLVE_HOST,
                               CURLE_COULDNT_CONNECT,
                               CURLE_PARTIAL_FILE,
                               CURLE_OPERATION_TIMEDOUT,
                               CURLE_GOT_NOTHING,
                               CURLE_SEND_ERROR,
                               CURLE_RECV_ERROR,
                               CURLE_SEND_FAIL_REWIND,
                               CURLE_SSL_CONNECT_ERROR};
  return std::ranges::find(passing, code) != passing.end();
}

Failure transport_fault(const Url& url, std::string_view what, bool retryable) {
  Failure failure = platform_fault(concat(url.authority, ": ", what));
  failure.error().retryable = retryable;
  return failure;
}

}  // namespace

Transfer::Transfer(std::shared_ptr<ConnectionPool> pool, Url url, const Request& request)
    : pool_(std::move(pool)),
      url_(std::move(url)),
      connection_(pool_->take(url_.origin())),
      stall_timeout_(request.stall_timeout),
      stop_(request.stop),
      body_(request.body),
      file_(request.file) {}

Transfer::~Transfer() {
  curl_multi_remove_handle(connection_->multi.get(), connection_->easy.get());
  curl_easy_reset(connection_->easy.get());
  pool_->give_back(std::move(connection_));
}

Result<> Transfer::start(const Request& request) {
  CURL* easy = connection_->easy.get();
  DSEC_ASSIGN(request_headers_, set_options(easy, request, url_));
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_text_.data());
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
  curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_rewind);
  for (const CURLoption data :
       {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA, CURLOPT_SEEKDATA}) {
    curl_easy_setopt(easy, data, this);
  }
  if (const CURLMcode code = curl_multi_add_handle(connection_->multi.get(), easy)) {
    return transport_fault(url_, curl_multi_strerror(code), false);
  }
  run_until([](const Transfer& self) { return self.has_head_; });
  // The caller's body is gone after this call.
  body_ = {};
  file_.reset();
  if (has_head_) return {};
  if (outcome_ && !*outcome_) return *outcome_;
  return transport_fault(url_, "the reply ended within its headers", true);
}

Result<size_t> Transfer::read(std::span<char> buffer) {
  if (given_ == arrived_.size()) {
    arrived_.clear();
    given_ = 0;
    run_until([](const Transfer& self) { return !self.arrived_.empty(); });
    if (arrived_.empty() && outcome_) DSEC_TRY(*outcome_);
  }
  const size_t count = arrived_.copy(buffer.data(), buffer.size(), given_);
  given_ += count;
  return count;
}

void Transfer::run_until(bool (*wanted)(const Transfer&)) {
  CURLM* multi = connection_->multi.get();
  const std::stop_callback wake(stop_, [multi] { curl_multi_wakeup(multi); });
  auto deadline = Clock::now() + stall_timeout_;
  while (!outcome_) {
    if (stop_.stop_requested()) {
      outcome_ = abandoned();
      return;
    }
    perform();
    if (outcome_ || wanted(*this)) return;
    if (std::exchange(moved_, false)) deadline = Clock::now() + stall_timeout_;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() > 0) {
      curl_multi_poll(multi, nullptr, 0, static_cast<int>(left.count()), nullptr);
    } else {
      outcome_ = transport_fault(url_, concat("silent for ", stall_timeout_.count(), " ms"), true);
    }
  }
}

void Transfer::perform() {
  int count = 0;
  if (const CURLMcode code = curl_multi_perform(connection_->multi.get(), &count)) {
    outcome_ = transport_fault(url_, curl_multi_strerror(code), false);
  } else if (const CURLMsg* done = curl_multi_info_read(connection_->multi.get(), &count)) {
    // A callback that failed has said why.
    if (!outcome_) outcome_ = outcome_of(done->data.result);
  }
}

Result<> Transfer::outcome_of(CURLcode code) const {
  if (code == CURLE_OK) return {};
  const char* text = error_text_[0] != '\0' ? error_text_.data() : curl_easy_strerror(code);
  Failure failure = transport_fault(url_, text, may_pass(code));
  if (code == CURLE_SSL_CONNECT_ERROR) failure.error().system_errno = EPROTO;
  if (code == CURLE_PEER_FAILED_VERIFICATION) failure.error().system_errno = EKEYREJECTED;
  return failure;
}

void Transfer::add_header_line(std::string_view line) {
  if (line.empty()) {
    has_head_ = head_.status >= 200;
  } else if (line.starts_with("HTTP/")) {
    const auto words = split(line, ' ');
    head_ = {.status = words.size() > 1 ? parse_number<int>(words[1]).value_or(0) : 0};
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    head_.headers.emplace_back(lower_case(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }
}

size_t Transfer::on_header(char* bytes, size_t /*size*/, size_t count, void* self) {
  Transfer& transfer = *static_cast<Transfer*>(self);
  transfer.moved_ = true;
  transfer.head_bytes_ += count;
  if (transfer.head_bytes_ > longest_head) {
    transfer.outcome_ = transport_fault(transfer.url_, "the reply's headers are too long", false);
    return 0;
  }
  std::string_view line(bytes, count);
  while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
  if (!transfer.has_head_) transfer.add_header_line(line);  // else it is a trailer
  return count;
}

size_t Transfer::on_body(char* bytes, size_t /*size*/, size_t count, void* self) {
  Transfer& transfer = *static_cast<Transfer*>(self);
  transfer.moved_ = true;
  transfer.arrived_.append(bytes, count);
  return count;
}

size_t Transfer::on_upload(char* bytes, size_t /*size*/, size_t count, void* self) {
  Transfer& transfer = *static_cast<Transfer*>(self);
  const auto& file = transfer.file_;
  const uint64_t size = file ? file->size : transfer.body_.size();
  if (transfer.sent_ > size) return CURL_READFUNC_ABORT;
  count = std::min<uint64_t>(count, size - transfer.sent_);
  if (file) {
    const auto filled = read_at(file->fd, file->offset + transfer.sent_, {bytes, count});
    if (!filled || *filled != count) {
      transfer.outcome_ =
          filled ? platform_fault("a file to upload is too short") : Failure(filled.error());
      return CURL_READFUNC_ABORT;
    }
  } else {
    transfer.body_.copy(bytes, count, transfer.sent_);
  }
  transfer.moved_ = true;
  transfer.sent_ += count;
  return count;
}

// A kept connection may turn out to be closed, and then libcurl sends again on a new one.
int Transfer::on_rewind(void* self, curl_off_t offset, int /*origin*/) {
  static_cast<Transfer*>(self)->sent_ = static_cast<uint64_t>(offset);
  return CURL_SEEKFUNC_OK;
}

}  // namespace dsec::layers::web
