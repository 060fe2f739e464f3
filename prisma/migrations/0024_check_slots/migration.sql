-- CreateTable
CREATE TABLE "check_slots" (
    "id" TEXT NOT NULL,
    "held" TEXT NOT NULL,
    "expires_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "check_slots_pkey" PRIMARY KEY ("id")
);
