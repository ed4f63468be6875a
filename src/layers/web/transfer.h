#pragma once

#include <array>

#include "layers/web/client.h"
#include "layers/web/connection_pool.h"
#include "layers/web/options.h"

namespace dsec::layers::web {

// One request and its response. libcurl runs only while the caller waits for bytes, so a slow
// reader holds the sender back through TCP.
class Transfer final : public Download {
 public:
  Transfer(std::shared_ptr<ConnectionPool> pool, Url url, const Request& request);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() override;

  // Sends the request and waits for the head.
  Result<> start(const Request& request);

  const Head& head() const override { return head_; }
  Result<size_t> read(std::span<char> buffer) override;

 private:
  static size_t on_header(char* bytes, size_t size, size_t count, void* self);
  static size_t on_body(char* bytes, size_t size, size_t count, void* self);
  static size_t on_upload(char* bytes, size_t size, size_t count, void* self);
  static int on_rewind(void* self, curl_off_t offset, int origin);

  void add_header_line(std::string_view line);
  // Until `wanted` holds or the transfer has its outcome.
  void run_until(bool (*wanted)(const Transfer&));
  void perform();
  Result<> outcome_of(CURLcode code) const;

  std::shared_ptr<ConnectionPool> pool_;
  Url url_;
  std::unique_ptr<Connection> connection_;
  HeaderList request_headers_{nullptr, curl_slist_free_all};
  std::chrono::milliseconds stall_timeout_;
  std::stop_token stop_;

  std::string_view body_;
  std::optional<FileRange> file_;
  uint64_t sent_ = 0;

  Head head_;
  size_t head_bytes_ = 0;
  bool has_head_ = false;
  std::string arrived_;
  size_t given_ = 0;  // of `arrived_`

  bool moved_ = false;  // a byte came or went in the last step
  std::optional<Result<>> outcome_;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
};

}  // namespace dsec::layers::web
