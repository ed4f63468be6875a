#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <vector>

#include "layers/archives.h"
#include "layers/catalog.h"

namespace dsec::layers {

// The exit status of a program found on PATH.
int run_program(std::vector<std::string> arguments);

// The file's bytes, or the text of the error.
std::string contents_of(const std::string& path);

// Whether `holds` comes true within half a minute.
bool eventually(const std::function<bool()>& holds);

// A catalog in a directory of its own. Calls block, and those that give a plain value must succeed.
class CatalogFixture : public testing::Test {
 public:
  CatalogFixture();
  ~CatalogFixture() override;

 protected:
  void start();
  void stop();

  // Gives the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;
  // Gives the source of a new layout whose one image has these layers.
  std::string oci_image(const std::vector<std::string>& layers, std::string_view settings = "null");

  Result<ImageInfo> try_import(const std::string& source, const std::string& name = "image");
  ImageInfo import(const std::string& source, const std::string& name = "image");
  // The message with which the import is refused. Expects that nothing is left of it.
  std::string refusal(const std::string& source);
  Result<std::shared_ptr<const PinnedImage>> pin(const std::string& name = "image");

  std::vector<std::string> paths_under(const std::string& folder) const;

  const std::string dir_;
  Catalog::Options options_ = {.node = "0a", .store = {.location = dir_ + "/store"}};
  Caller caller_ = {
      .principal = "tester", .project = "default", .rights = Rights().set(), .is_operator = true};
  std::unique_ptr<meta::Store> metadata_;
  std::unique_ptr<Catalog> catalog_;
  std::vector<ImportProgress> progress_;  // of the last import
};

}  // namespace dsec::layers
