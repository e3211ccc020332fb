#include "client/library/receiver.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "client/library/backoff.h"
#include "client/library/times.h"
#include "common/status_macros.h"
#include "corecast/v1/service.grpc.pb.h"
#include "grpcpp/alarm.h"
#include "grpcpp/channel.h"

namespace corecast {
namespace {

// In heartbeat periods of silence.
constexpr double kPeriodsUntilStale = 2.5;
constexpr double kPeriodsUntilAbandoned = 4;
constexpr absl::Duration kShortestPeriod = absl::Milliseconds(100);
// A service keeps a feed and its leases only briefly, so while that may still help, a new call that
// hangs is soon replaced.
constexpr absl::Duration kQuickTimeout = absl::Seconds(3);
// A limit of silence is reached in two steps, the second this long. So a client that was itself
// suspended first reads what has come meanwhile, and doesn't blame the host.
constexpr absl::Duration kLastChance = absl::Milliseconds(500);

constexpr absl::Duration kAlarmBeat = absl::Milliseconds(100);

absl::Duration Uptime() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

// In an arena: a batch has a hundred small parts, which one thread makes and another frees.
Receiver::Batch NewBatch() {
  google::protobuf::ArenaOptions options;
  options.start_block_size = 16 << 10;
  options.max_block_size = 64 << 10;
  const auto arena = std::make_shared<google::protobuf::Arena>(options);
  return {arena, v1::SubscribeResponse::default_instance().New(arena.get())};
}

// As against a fault of the network, or a service that is stopping or full.
bool IsRefusal(const absl::Status& status) {
  return !absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status) &&
         !absl::IsResourceExhausted(status) && !absl::IsCancelled(status) &&
         !absl::IsInternal(status) && !absl::IsUnknown(status);
}

}  // namespace

// There is one call at a time, with at most one read in flight, and one alarm: for the call's
// silence, or between calls for the next attempt.
class Receiver::State : public std::enable_shared_from_this<State> {
 public:
  State(Channel channel, std::shared_ptr<grpc::Channel> connection, v1::SubscribeRequest request,
        std::optional<FollowOptions> follow)
      : channel_(std::move(channel)),
        follow_(std::move(follow)),
        first_connection_(std::move(connection)),
        request_(std::move(request)) {}

  void Start() {
    const absl::MutexLock lock(&mutex_);
    error_ = StartCall(first_connection_);
    if (!error_.ok()) Notify();
  }

  void Stop() {
    std::shared_ptr<grpc::Channel> connection;  // Dies after the lock.
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
    SetNoAlarm();
    if (call_ != nullptr) Abandon(absl::CancelledError());
    mutex_.Await(absl::Condition(
        +[](std::unique_ptr<Call>* call) { return *call == nullptr; }, &call_));
    connection = std::move(first_connection_);
  }

  absl::StatusOr<std::optional<Delivery>> Take(absl::Duration timeout) {
    const absl::MutexLock lock(&mutex_);
    if (timeout > absl::ZeroDuration())
      mutex_.AwaitWithTimeout(absl::Condition(this, &State::HasNews), timeout);
    if (deliveries_.empty()) {
      CORECAST_RETURN_IF_ERROR(error_);
      return std::nullopt;
    }
    std::optional<Delivery> delivery = std::move(deliveries_.front());
    deliveries_.pop_front();
    if (deliveries_.empty() && call_ != nullptr && call_->paused) Read();
    return delivery;
  }

 private:
  // gRPC never runs a reaction within the function that starts its operation, so those functions
  // are called with the lock held.
  struct Call final : grpc::ClientReadReactor<v1::SubscribeResponse> {
    explicit Call(std::shared_ptr<State> owner) : owner(std::move(owner)) {}

    void OnReadDone(bool ok) override { std::shared_ptr(owner)->OnReadDone(ok); }
    void OnDone(const grpc::Status& status) override { std::shared_ptr(owner)->OnDone(status); }

    const std::shared_ptr<State> owner;
    grpc::ClientContext context;
    Batch batch;  // gRPC's while reading.
    uint64_t batches = 0;
    bool paused = false;     // Until the caller has taken the last batch.
    absl::Status abandoned;  // Why this side cancelled it.
  };

  using Step = void (State::*)();

  bool HasNews() const { return !deliveries_.empty() || !error_.ok(); }

  absl::Status StartCall(const std::shared_ptr<grpc::Channel>& connection) {
    auto call = std::make_unique<Call>(shared_from_this());
    CORECAST_RETURN_IF_ERROR(channel_.Prepare(call->context));
    call_ = std::move(call);
    v1::CorecastService::Stub(connection)
        .async()
        ->Subscribe(&call_->context, &request_, call_.get());
    call_->AddHold();  // Take starts reads too.
    Read();
    call_->StartCall();
    return absl::OkStatus();
  }

  void Read() {
    call_->paused = false;
    call_->batch = NewBatch();
    call_->StartRead(call_->batch.get());
    reading_since_ = Uptime();
    WatchSilence();
  }

  void Abandon(absl::Status why) {
    call_->abandoned = std::move(why);
    call_->context.TryCancel();
    if (std::exchange(call_->paused, false)) call_->RemoveHold();
  }

  void OnReadDone(bool ok) {
    const absl::MutexLock lock(&mutex_);
    if (!ok || !call_->abandoned.ok()) return call_->RemoveHold();
    for (const v1::Frame& frame : call_->batch->frames()) Note(frame);
    // A service that answers once and then fails, again and again, has not recovered.
    if (++call_->batches > 1) backoff_.Reset();
    ever_live_ = true;
    refused_ = false;
    Report(Health::kLive, absl::OkStatus());
    deliveries_.emplace_back(std::move(call_->batch));
    call_->paused = true;
    Notify();
  }

  // Keeps the request ready to resume after all that has been delivered.
  void Note(const v1::Frame& frame) {
    if (frame.has_heartbeat()) {
      period_ = std::max(kShortestPeriod, FromProto(frame.heartbeat().period()));
      ResumeAfter(frame.heartbeat().epoch(), frame.heartbeat().seq());
    }
    if (frame.has_schema()) epoch_ = frame.schema().epoch();
    if (frame.has_snapshot()) ResumeAfter(epoch_, frame.snapshot().seq());
    if (frame.has_gap()) ResumeAfter(frame.gap().epoch(), frame.gap().to_seq());
    if (frame.has_reset()) ResumeAfter(frame.reset().epoch(), 0);
  }

  void ResumeAfter(uint64_t epoch, uint64_t seq) {
    request_.mutable_resume_after()->set_epoch(epoch);
    request_.mutable_resume_after()->set_seq(seq);
  }

  void OnDone(const grpc::Status& status) {
    const absl::MutexLock lock(&mutex_);
    absl::Status why = call_->abandoned;
    if (why.ok()) {
      why = channel_.Explain(
          status.ok() ? grpc::Status(grpc::UNAVAILABLE, "the server closed it") : status,
          /*was_streaming=*/call_->batches > 0);
    }
    call_.reset();
    if (stopping_) return;
    // A service that has just restarted may refuse a token that was read a moment too early.
    const bool refused_for_good = IsRefusal(why) && (!ever_live_ || std::exchange(refused_, true));
    if (follow_ && !refused_for_good && (ever_live_ || follow_->wait_for_host))
      return RetryLater(why);
    SetNoAlarm();
    error_ = why;
    Notify();
  }

  void RetryLater(const absl::Status& why) {
    ReportSilent(why);
    SetAlarm(backoff_.Next(health_ == Health::kDown), &State::Reconnect);
  }

  // Over a new connection, since the old one may be dead without gRPC's knowing.
  void Reconnect() {
    const absl::StatusOr<std::shared_ptr<grpc::Channel>> connection = channel_.Dial();
    const absl::Status started = connection.ok() ? StartCall(*connection) : connection.status();
    if (!started.ok()) RetryLater(started);
  }

  absl::Duration SilenceLimit() const {
    const absl::Duration timeout = channel_.options().timeout;
    if (call_->batches == 0)
      return health_ == Health::kStale ? std::min(timeout, kQuickTimeout) : timeout;
    if (!period_) return timeout;
    return *period_ * (health_ == Health::kLive ? kPeriodsUntilStale : kPeriodsUntilAbandoned);
  }

  absl::Duration LastChance() const { return std::min(kLastChance, SilenceLimit() / 5); }
  absl::Duration UntilLastChance() const {
    return reading_since_ + SilenceLimit() - LastChance() - Uptime();
  }

  // An alarm that comes early does no harm, so a busy stream seldom sets one.
  void WatchSilence() {
    const absl::Duration wait = UntilLastChance();
    if (alarm_step_ != &State::CheckSilence || alarm_due_ > Uptime() + wait + kAlarmBeat)
      SetAlarm(wait, &State::CheckSilence);
  }

  void CheckSilence() {
    if (call_->paused) return;
    if (UntilLastChance() > absl::ZeroDuration()) return WatchSilence();
    SetAlarm(LastChance(), &State::EndSilence);
  }

  void EndSilence() {
    if (call_->paused) return;
    const absl::Status why = NoAnswer(SilenceLimit());
    if (!follow_ || health_ != Health::kLive) return Abandon(why);
    ReportSilent(why);
    WatchSilence();
  }

  void ReportSilent(const absl::Status& why) {
    if (health_ == Health::kLive) stale_since_ = Uptime();
    const bool down = !ever_live_ || Uptime() - stale_since_ >= follow_->down_after;
    Report(down ? Health::kDown : Health::kStale, why);
  }

  void Report(Health health, const absl::Status& cause) {
    if (std::exchange(health_, health) == health || !follow_) return;
    deliveries_.emplace_back(HealthChange{health, cause});
    Notify();
  }

  void Notify() const {
    if (follow_ && follow_->on_ready) follow_->on_ready();
  }

  void SetNoAlarm() {
    alarm_.reset();
    alarm_step_ = nullptr;
    ++alarm_number_;
  }

  void SetAlarm(absl::Duration wait, Step step) {
    SetNoAlarm();
    alarm_step_ = step;
    // On a common beat, the alarms of a thousand streams wake gRPC's timer thread ten times a
    // second.
    if (wait > 10 * kAlarmBeat) wait += kAlarmBeat - (Uptime() + wait) % kAlarmBeat;
    alarm_due_ = Uptime() + wait;
    alarm_ = std::make_unique<grpc::Alarm>();
    const gpr_timespec span =
        gpr_time_from_millis(absl::ToInt64Milliseconds(wait) + 1, GPR_TIMESPAN);
    alarm_->Set(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), span),
                [weak = weak_from_this(), number = alarm_number_](bool expired) {
                  if (const std::shared_ptr<State> state = expired ? weak.lock() : nullptr)
                    state->OnAlarm(number);
                });
  }

  void OnAlarm(uint64_t number) {
    const absl::MutexLock lock(&mutex_);
    if (number == alarm_number_) (this->*std::exchange(alarm_step_, nullptr))();
  }

  const Channel channel_;
  const std::optional<FollowOptions> follow_;

  absl::Mutex mutex_;  // Guards all that follows.
  // Held to the end: gRPC joins its callback threads when its last channel dies, which therefore
  // must not happen on one of them.
  std::shared_ptr<grpc::Channel> first_connection_;
  v1::SubscribeRequest request_;
  std::unique_ptr<Call> call_;
  std::deque<Delivery> deliveries_;
  absl::Status error_;
  bool stopping_ = false;

  uint64_t epoch_ = 0;
  std::optional<absl::Duration> period_;  // Of heartbeats.
  std::optional<Health> health_;
  bool ever_live_ = false;
  bool refused_ = false;  // Since the host was last live.
  Backoff backoff_;
  absl::Duration reading_since_;  // These times are of Uptime.
  absl::Duration stale_since_;

  std::unique_ptr<grpc::Alarm> alarm_;
  Step alarm_step_ = nullptr;  // Null unless the alarm is still to come.
  absl::Duration alarm_due_;
  uint64_t alarm_number_ = 0;  // Tells an alarm that was replaced as it expired.
};

Receiver::Receiver(Channel channel, std::shared_ptr<grpc::Channel> connection,
                   v1::SubscribeRequest request, std::optional<FollowOptions> follow)
    : state_(std::make_shared<State>(std::move(channel), std::move(connection), std::move(request),
                                     std::move(follow))) {
  state_->Start();
}

Receiver::~Receiver() { state_->Stop(); }

absl::StatusOr<std::optional<Receiver::Delivery>> Receiver::Take(absl::Duration timeout) {
  return state_->Take(timeout);
}

}  // namespace corecast
