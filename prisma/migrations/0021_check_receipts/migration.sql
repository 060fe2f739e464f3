-- CreateTable
CREATE TABLE "check_secret" (
    "singleton" BOOLEAN NOT NULL DEFAULT true,
    "secret" TEXT NOT NULL,

    CONSTRAINT "check_secret_pkey" PRIMARY KEY ("singleton")
);

-- CreateTable
CREATE TABLE "check_settlements" (
    "id" TEXT NOT NULL,
    "settlement" TEXT NOT NULL,
    "expires_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "check_settlements_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "check_replies" (
    "id" TEXT NOT NULL,
    "digest" TEXT NOT NULL,
    "claim" TEXT NOT NULL,
    "reply" TEXT,
    "expires_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "check_replies_pkey" PRIMARY KEY ("id")
);

-- CreateIndex
CREATE INDEX "check_settlements_expires_at_idx" ON "check_settlements"("expires_at");

-- CreateIndex
CREATE INDEX "check_replies_expires_at_idx" ON "check_replies"("expires_at");
