// The least that a gRPC server can do for a subscriber: every 100 ms it sends each caller, whatever
// it asked, the bytes of one file.
//
//   bare_server MESSAGE_FILE
#include <atomic>
#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/grpcpp.h"
#include "third_party/grpc_versions.h"

namespace corecast {
namespace {

constexpr std::chrono::milliseconds kInterval(100);

// It never ends its call, and lives as long as the program.
class Caller final : public grpc::ServerGenericBidiReactor {
 public:
  explicit Caller(const grpc::Slice& message) : message_(&message, 1) {}

  void Send() {
    if (!writing_.exchange(true)) StartWrite(&message_);
  }

  void OnWriteDone(bool ok) override { writing_ = !ok; }
  void OnDone() override {}

 private:
  const grpc::ByteBuffer message_;
  std::atomic<bool> writing_ = false;
};

class BareService final : public grpc::CallbackGenericService {
 public:
  explicit BareService(const std::string& message) : message_(message) {}

  void SendToAll() {
    const std::lock_guard lock(mutex_);
    for (Caller& caller : callers_) caller.Send();
  }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* /*context*/) override {
    const std::lock_guard lock(mutex_);
    return &callers_.emplace_back(message_);
  }

  const grpc::Slice message_;
  std::mutex mutex_;
  std::list<Caller> callers_;
};

}  // namespace
}  // namespace corecast

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  corecast::third_party::ChooseCheapestGrpcIo();  // As in corecastd.
  std::ifstream file(argv[1], std::ios::binary);
  corecast::BareService service(std::string(std::istreambuf_iterator<char>(file), {}));
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterCallbackGenericService(&service);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  std::cout << "listening on 127.0.0.1:" << port << "\n" << std::flush;
  for (auto due = std::chrono::steady_clock::now();; due += corecast::kInterval) {
    std::this_thread::sleep_until(due);
    service.SendToAll();
  }
}
