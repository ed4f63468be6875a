#include "layers/image_table.h"

#include "base/text.h"
#include "json/json.h"
#include "layers/digest.h"
#include "layers/image_name.h"

namespace dsec::layers {
namespace {

constexpr std::string_view key_prefix = "images/";

// A project's name may hold a slash, but an image's cannot hold a space.
std::string key_of(const std::string& project, const std::string& name) {
  return concat(key_prefix, project, " ", name);
}

Result<ImageRecord> parse_record(const meta::Entry& entry) {
  auto record = json::parse<ImageRecord>(entry.value, json::Unknown::ignore);
  if (record && record->format <= ImageRecord().format) return record;
  return platform_fault(concat("cannot read the record ", quote(entry.key), ": ",
                               record ? "a newer DSec wrote it" : record.error().message));
}

}  // namespace

Image::Image(ImageRecord stored, std::vector<LocalCopy> local_copies)
    : record(std::move(stored)), copies(std::move(local_copies)) {
  if (!is_local()) return;
  pinned.info = record.info;
  for (const LocalCopy& copy : copies) pinned.layers.push_back(copy);
}

Result<> ImageTable::load(LayerCache& cache) {
  DSEC_ASSIGN(const std::vector<meta::Entry> entries, metadata_->scan(key_prefix));
  const std::lock_guard lock(mutex_);
  for (const meta::Entry& entry : entries) {
    DSEC_ASSIGN(ImageRecord record, parse_record(entry));
    std::vector<LocalCopy> copies;
    for (const std::string& digest : record.stack) {
      if (LocalCopy copy = cache.find(digest)) copies.push_back(std::move(copy));
    }
    remember(std::make_shared<const Image>(std::move(record), std::move(copies)));
  }
  return {};
}

Result<> ImageTable::put(const std::shared_ptr<const Image>& image) {
  const ImageRecord& record = image->record;
  const std::string value = json::dump(record);
  const std::lock_guard lock(mutex_);
  DSEC_TRY(metadata_->put(key_of(record.project, record.info.name), value));
  remember(image);
  return {};
}

void ImageTable::update(const std::shared_ptr<const Image>& image) {
  const ImageInfo& info = image->record.info;
  const std::lock_guard lock(mutex_);
  auto& images = projects_[image->record.project].images;
  const auto found = images.find(info.name);
  if (found == images.end() || found->second->is_local()) return;
  if (found->second->record.info.digest == info.digest) found->second = image;
}

Result<std::shared_ptr<const Image>> ImageTable::find(const std::string& project,
                                                      const std::string& reference) const {
  const std::lock_guard lock(mutex_);
  DSEC_ASSIGN(const std::vector<std::string> names, resolve(project, reference));
  return projects_.at(project).images.at(names.front());
}

Result<> ImageTable::erase(const std::string& project, const std::string& reference) {
  const std::lock_guard lock(mutex_);
  DSEC_ASSIGN(const std::vector<std::string> names, resolve(project, reference));
  for (const std::string& name : names) {
    DSEC_TRY(metadata_->erase(key_of(project, name)));
    forget(projects_.at(project), name);
  }
  return {};
}

std::vector<ImageInfo> ImageTable::list(const std::string& project) const {
  std::vector<std::shared_ptr<const Image>> images;
  {
    const std::lock_guard lock(mutex_);
    const auto found = projects_.find(project);
    if (found == projects_.end()) return {};
    for (const auto& [name, image] : found->second.images) images.push_back(image);
  }
  // Copied outside the lock, which every create takes.
  std::vector<ImageInfo> infos;
  infos.reserve(images.size());
  for (const auto& image : images) infos.push_back(image->record.info);
  return infos;
}

Result<std::vector<std::string>> ImageTable::resolve(const std::string& project,
                                                     const std::string& reference) const {
  const auto owner = projects_.find(project);
  if (is_digest(reference)) {
    if (owner != projects_.end() && owner->second.names_by_digest.contains(reference)) {
      const std::set<std::string>& names = owner->second.names_by_digest.at(reference);
      return std::vector<std::string>(names.begin(), names.end());
    }
    return not_found(concat("no image has the digest ", reference,
                            "; import one with `dsec image import SOURCE NAME`"));
  }
  DSEC_ASSIGN(std::string name, full_image_name(reference));
  if (owner != projects_.end() && owner->second.images.contains(name)) {
    return std::vector<std::string>{std::move(name)};
  }
  return not_found(concat("no image is named ", quote(reference),
                          "; import it with `dsec image import SOURCE ", reference, "`"));
}

void ImageTable::remember(const std::shared_ptr<const Image>& image) {
  const ImageInfo& info = image->record.info;
  Project& project = projects_[image->record.project];
  forget(project, info.name);
  project.images.emplace(info.name, image);
  project.names_by_digest[info.digest].insert(info.name);
}

void ImageTable::forget(Project& project, const std::string& name) {
  const auto image = project.images.find(name);
  if (image == project.images.end()) return;
  const auto names = project.names_by_digest.find(image->second->record.info.digest);
  names->second.erase(name);
  if (names->second.empty()) project.names_by_digest.erase(names);
  project.images.erase(image);
}

}  // namespace dsec::layers
