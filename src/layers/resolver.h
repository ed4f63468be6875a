#pragma once

#include <stop_token>
#include <string>

#include "layers/import/image_maker.h"
#include "layers/job_pool.h"
#include "model/caller.h"

namespace dsec::layers {

// Finds the image that a name means, without blocking an event loop.
class Resolver {
 public:
  Resolver(Names& names, ImageMaker& maker, std::string default_registry, size_t concurrent_imports,
           std::stop_token stop);

  // Null if there is none. If the store is silent or down, gives what the name last meant here.
  Task<Result<RecordPtr>> find(std::string project, std::string name, Deadline deadline);

  // Imports a registry's image that has no name yet: once, however many ask.
  Task<Result<RecordPtr>> find_or_import(Caller caller, std::string name, Deadline deadline);

  // Brings the node's copy of the names up to date, unless the store is down. With `roughly`, a
  // recent copy will do.
  Task<> catch_up(bool roughly);

  void close();

 private:
  // False once the deadline has passed, or the store has answered nobody for `patience`.
  template <class T>
  Task<bool> wait_while_store_answers(std::shared_ptr<const Pending<T>> job,
                                      Clock::duration patience, Deadline deadline);
  Result<RecordPtr> import(const std::string& project, const ImportRequest& request);

  Names* names_;
  ImageMaker* maker_;
  std::string default_registry_;
  std::stop_token stop_;
  SharedJobs<RecordPtr> lookups_;
  SharedJobs<RecordPtr> searches_;  // by digest, which can take a scan of all names
  JobPool scans_;
  SharedJobs<RecordPtr> imports_;
};

}  // namespace dsec::layers
