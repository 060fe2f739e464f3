-- AlterTable
ALTER TABLE "usage_history" ADD COLUMN "in_statement" BOOLEAN NOT NULL DEFAULT false;

-- CreateTable
CREATE TABLE "statements" (
    "policy" TEXT COLLATE "C" NOT NULL,
    "key" TEXT COLLATE "C" NOT NULL,
    "month" DATE NOT NULL,
    "day" DATE NOT NULL,
    "starts_at" TIMESTAMPTZ(0) NOT NULL,
    "admitted" BIGINT NOT NULL,
    "admitted_tokens" BIGINT NOT NULL,
    "rejected" BIGINT NOT NULL,

    CONSTRAINT "statements_pkey" PRIMARY KEY ("policy","month","key","starts_at")
);

-- CreateTable
CREATE TABLE "statement_days" (
    "policy" TEXT NOT NULL,
    "day" DATE NOT NULL,
    "keys" INTEGER NOT NULL,

    CONSTRAINT "statement_days_pkey" PRIMARY KEY ("policy","day")
);

-- CreateTable
CREATE TABLE "statement_journal" (
    "id" BIGSERIAL NOT NULL,
    "merged" BOOLEAN NOT NULL,
    "first_minute" INTEGER NOT NULL,
    "format" SMALLINT NOT NULL,
    "data" BYTEA NOT NULL,

    CONSTRAINT "statement_journal_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "statement_coverage" (
    "policy" TEXT NOT NULL,
    "complete_from" TIMESTAMPTZ(0),
    "paused_at" TIMESTAMPTZ(0),

    CONSTRAINT "statement_coverage_pkey" PRIMARY KEY ("policy")
);
