#pragma once

#include "node/jobs/leases.h"
#include "node/jobs/workers.h"
#include "service/admin.h"
#include "service/member.h"

namespace dsec::node {

struct MemberParts {
  Admin& admin;
  Lifecycle& lifecycle;
  Records& records;
  Leases& leases;
  Workers& workers;
  const gpu::Allocator& gpus;
  std::string vm_bundle;
};

std::unique_ptr<Member> local_member(MemberParts parts);

}  // namespace dsec::node
