#include "layers/store/s3/draft.h"

#include "base/file.h"
#include "layers/free_space.h"
#include "layers/store/naming.h"
#include "layers/store/s3/multipart.h"

namespace dsec::layers::s3 {

Result<> SpooledDraft::append(std::string_view bytes) {
  DSEC_TRY(whole_);
  tail_ += bytes;
  if (tail_.size() >= MiB) whole_ = spill();
  return whole_;
}

Result<> SpooledDraft::spill() {
  if (!file_.is_open()) {
    const std::string folder = options_.scratch_dir.empty() ? "/var/tmp" : options_.scratch_dir;
    DSEC_TRY(make_dir(AT_FDCWD, folder, 0700));
    DSEC_ASSIGN(file_, open_at(AT_FDCWD, folder, O_TMPFILE | O_RDWR, 0600));
  }
  DSEC_TRY(check_free_space(file_.get(), "the state directory"));
  DSEC_TRY(write_all(file_.get(), tail_));
  file_size_ += tail_.size();
  tail_.clear();
  return {};
}

Result<> SpooledDraft::publish(const std::string& key, ObjectStore::IfPresent if_present) {
  DSEC_TRY(check_key(key));
  if (whole_ && file_.is_open()) whole_ = spill();
  DSEC_TRY(whole_);
  Call call{.method = "PUT", .key = key, .body = tail_};
  if (file_.is_open()) {
    // Asking first may save the whole upload.
    if (if_present == ObjectStore::IfPresent::keep) {
      DSEC_ASSIGN(const auto present, bucket_->size_of(key));
      if (present) return {};
    }
    const web::FileRange all{file_.get(), 0, file_size_};
    if (all.size > least_part_size) {
      return upload_in_parts(*bucket_, key, all, if_present, options_.writer);
    }
    call.file = all;
    call.stall_timeout = std::chrono::seconds(60);
  }
  DSEC_TRY(bucket_->create(std::move(call), if_present));
  return {};
}

}  // namespace dsec::layers::s3
