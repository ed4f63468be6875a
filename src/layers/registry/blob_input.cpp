#include "layers/registry/blob_input.h"

#include <algorithm>

#include "base/text.h"

namespace dsec::layers::registry {
namespace {

// Where in the blob the reply's body starts.
std::optional<uint64_t> start_of(const web::Head& head) {
  if (head.status != 206) return 0;
  constexpr std::string_view unit = "bytes ";
  const std::string range = head.header("content-range").value_or("");
  if (!range.starts_with(unit)) return std::nullopt;
  return parse_number<uint64_t>(split(std::string_view(range).substr(unit.size()), '-').front());
}

}  // namespace

BlobInput::BlobInput(std::shared_ptr<const Pull> pull, std::string digest, uint64_t size)
    : pull_(std::move(pull)),
      digest_(std::move(digest)),
      size_(size),
      attempts_(*pull_),
      buffer_(std::min(size, 128 * KiB), '\0') {}

Result<std::string_view> BlobInput::next() {
  Result<std::string_view> bytes = std::string_view();
  if (!outcome_ && given_ < size_) bytes = read_with_retries();
  if (!bytes) outcome_ = Failure(bytes.error());
  if (!outcome_ && given_ == size_) outcome_ = check_end();
  if (outcome_ && !*outcome_) return Failure(outcome_->error());
  return bytes;
}

Result<std::string_view> BlobInput::read_with_retries() {
  for (;;) {
    Result<std::string_view> bytes = read_some();
    if (bytes) {
      given_ += bytes->size();
      hasher_.add(*bytes);
      attempts_.note_progress();
      Endpoint* const giver = &attempts_.endpoint();
      if (std::ranges::count(givers_, giver) == 0) givers_.push_back(giver);
      return bytes;
    }
    download_.reset();
    DSEC_TRY(attempts_.after_failure(std::move(bytes.error())));
  }
}

Result<std::string_view> BlobInput::read_some() {
  if (!download_) DSEC_TRY(connect());
  for (;;) {
    const bool catching_up = download_position_ < given_;
    const uint64_t wanted = (catching_up ? given_ : size_) - download_position_;
    DSEC_ASSIGN(const size_t count,
                download_->read(std::span(buffer_).first(std::min(wanted, buffer_.size()))));
    if (count == 0) {
      return passing_fault(concat(attempts_.endpoint().address().authority, " ends the blob at ",
                                  download_position_, " of its ", size_, " bytes"));
    }
    download_position_ += count;
    if (!catching_up) return std::string_view(buffer_).substr(0, count);
  }
}

Result<> BlobInput::connect() {
  web::Headers headers;
  if (given_ > 0) headers.emplace_back("Range", concat("bytes=", given_, "-"));
  DSEC_ASSIGN(Reply reply, attempts_.endpoint().get(pull_->repository, "blobs/" + digest_, headers,
                                                    pull_->stop));
  const std::optional<uint64_t> start = start_of(reply.head());
  if (!start || *start > given_) {
    return passing_fault(reply.url.authority + " gives another range than was asked for");
  }
  download_position_ = *start;
  download_ = std::move(reply.download);
  return {};
}

Result<> BlobInput::check_end() {
  // Meeting the body's end lets the connection be used again.
  if (char extra = 0; download_) best_effort(download_->read({&extra, 1}));
  download_.reset();
  const std::string actual = hasher_.finish();
  if (actual == digest_) return {};
  for (Endpoint* giver : givers_) giver->set_aside();
  return passing_fault(concat(attempts_.endpoint().address().authority, " gave corrupt bytes for ",
                              digest_, ": their digest is ", actual));
}

}  // namespace dsec::layers::registry
