-- CreateTable
CREATE TABLE "check_adjustments" (
    "holder" TEXT NOT NULL,
    "seq" BIGINT NOT NULL,
    "asks" TEXT NOT NULL,
    "stored_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "check_adjustments_pkey" PRIMARY KEY ("holder","seq")
);
