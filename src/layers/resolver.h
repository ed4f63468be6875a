#pragma once

#include <stop_token>
#include <string>

#include "layers/import/image_maker.h"
#include "layers/job_pool.h"

namespace dsec::layers {

// Finds the image that a name means, without blocking an event loop.
class Resolver {
 public:
  Resolver(Names& names, ImageMaker& maker, std::string default_registry, size_t concurrent_imports,
           std::stop_token stop);

  // Null if there is none. If the store is slow or down, gives what the name last meant here.
  Task<Result<RecordPtr>> find(std::string project, std::string name, Deadline deadline);

  // Imports a registry's image that has no name yet: once, however many ask.
  Task<Result<RecordPtr>> find_or_import(std::string project, std::string name, Deadline deadline);

  void close();

 private:
  Result<RecordPtr> import(const std::string& project, const ImportRequest& request);

  Names* names_;
  ImageMaker* maker_;
  std::string default_registry_;
  std::stop_token stop_;
  SharedJobs<RecordPtr> lookups_;
  SharedJobs<RecordPtr> imports_;
};

}  // namespace dsec::layers
