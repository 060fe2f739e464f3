-- CreateTable
CREATE TABLE "usage_history" (
    "subject" TEXT NOT NULL,
    "policy" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "hours" SMALLINT NOT NULL,
    "part" SMALLINT NOT NULL,
    "starts_at" TIMESTAMPTZ(0) NOT NULL,
    "label" TEXT NOT NULL,
    "limited" BOOLEAN NOT NULL,
    "peak_used" REAL NOT NULL,
    "admitted" BIGINT NOT NULL,
    "admitted_tokens" BIGINT NOT NULL,
    "rejected" BIGINT NOT NULL,
    "exhausted" BIGINT NOT NULL,
    "capacity" BIGINT,
    "last_seen_at" TIMESTAMPTZ(0),
    "last_exhausted_at" TIMESTAMPTZ(0),
    "rejected_exhausted" BIGINT,
    "rejected_too_costly" BIGINT,
    "rejected_blocked" BIGINT,
    "rejected_queue_full" BIGINT,
    "rejected_deadline" BIGINT,
    "rejected_concurrency" BIGINT,
    "rejected_outage" BIGINT,
    "rejected_otherwise" BIGINT,
    "rejected_elsewhere" BIGINT,
    "refused_tokens" BIGINT,
    "elsewhere_tokens" BIGINT,
    "waited" BIGINT,
    "waited_us" BIGINT,
    "shadow_rejected" BIGINT,
    "exhausted_seconds" BIGINT,
    "exhausted_minutes" BIGINT,
    "remote_decisions" BIGINT,
    "outage_decisions" BIGINT,
    "recalls" BIGINT,
    "evicted_keys" BIGINT,
    "details" JSONB,

    CONSTRAINT "usage_history_pkey" PRIMARY KEY ("key","policy","subject","hours","starts_at")
);

-- Bytes compare faster than a language's rules, and the same on every server.
ALTER TABLE "usage_history"
  ALTER COLUMN "subject" TYPE TEXT COLLATE "C",
  ALTER COLUMN "policy" TYPE TEXT COLLATE "C",
  ALTER COLUMN "key" TYPE TEXT COLLATE "C";

-- CreateIndex
CREATE INDEX "usage_history_limited_subject_hours_starts_at_policy_part_idx" ON "usage_history"("limited", "subject", "hours", "starts_at", "policy", "part");

-- These only sum the packed hours, which the server moves into the new table once it runs.
DELETE FROM "usage_pages" WHERE "step" > 3600;
