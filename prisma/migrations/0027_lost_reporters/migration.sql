-- CreateTable
CREATE TABLE "statement_lost_reporters" (
    "reporter_id" TEXT NOT NULL,
    "policy" TEXT NOT NULL,
    "seen_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "statement_lost_reporters_pkey" PRIMARY KEY ("reporter_id","policy")
);

-- CreateIndex
CREATE INDEX "statement_lost_reporters_policy_seen_at_idx" ON "statement_lost_reporters"("policy", "seen_at");
