-- AlterTable
ALTER TABLE "ledger_segments" ADD COLUMN     "format" INTEGER NOT NULL DEFAULT 1;

-- CreateTable
CREATE TABLE "ledger_lineage" (
    "singleton" BOOLEAN NOT NULL DEFAULT true,
    "id" UUID NOT NULL,

    CONSTRAINT "ledger_lineage_pkey" PRIMARY KEY ("singleton")
);

-- CreateTable
CREATE TABLE "quota_balances" (
    "policy" TEXT NOT NULL,
    "key_hash" TEXT NOT NULL,
    "revision" BIGINT NOT NULL,
    "spent" BIGINT NOT NULL,
    "keep_until" TIMESTAMPTZ(3),
    "entry" TEXT NOT NULL,

    CONSTRAINT "quota_balances_pkey" PRIMARY KEY ("policy","key_hash")
);

-- CreateTable
CREATE TABLE "quota_sizes" (
    "policy" TEXT NOT NULL,
    "keys" INTEGER NOT NULL,

    CONSTRAINT "quota_sizes_pkey" PRIMARY KEY ("policy")
);

-- CreateIndex
CREATE INDEX "quota_balances_keep_until_idx" ON "quota_balances"("keep_until");
