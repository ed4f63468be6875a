#pragma once

#include "cli/backup/archive.h"
#include "meta/store.h"

// What a backup takes from a cluster's etcd, and puts back.
namespace dsec::cli::backup {

// Fills in the manifest's store.
Result<> save_cluster(meta::Store& etcd, Manifest& manifest, const Fd& file);

Result<> restore_cluster(const Fd& file, meta::Store& etcd, bool force);

}  // namespace dsec::cli::backup
