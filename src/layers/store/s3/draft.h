#pragma once

#include "base/fd.h"
#include "layers/store/s3/bucket.h"

namespace dsec::layers::s3 {

// S3 cannot rename, and a key is the digest of what has yet to be written. So a draft waits on this
// host: in memory while it is small, then in a file with no name.
class SpooledDraft final : public ObjectStore::Draft {
 public:
  SpooledDraft(std::shared_ptr<Bucket> bucket, StoreOptions options)
      : bucket_(std::move(bucket)), options_(std::move(options)) {}

  Result<> append(std::string_view bytes) override;
  Result<> publish(const std::string& key, ObjectStore::IfPresent if_present) override;

 private:
  Result<> spill();

  std::shared_ptr<Bucket> bucket_;
  StoreOptions options_;
  Fd file_;
  uint64_t file_size_ = 0;
  std::string tail_;  // not yet in the file
  Result<> whole_;
};

}  // namespace dsec::layers::s3
