#pragma once

#include "layers/store/s3/bucket.h"

// S3 keeps and bills the parts of an upload until someone aborts it, and does not say whose it is.
// So each upload is noted in an object in the drafts' folder, under its writer's name.
namespace dsec::layers::s3 {

inline constexpr uint64_t least_part_size = 16 * MiB;

Result<> upload_in_parts(Bucket& bucket, const std::string& key, web::FileRange file,
                         ObjectStore::IfPresent if_present, std::string_view writer);

Result<> abort_uploads_of(Bucket& bucket, std::string_view writer);

}  // namespace dsec::layers::s3
