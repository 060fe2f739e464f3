CREATE TABLE "customers" (
    "id" TEXT NOT NULL,
    "name" TEXT,
    "plan" TEXT,
    "billing_anchor" TIMESTAMPTZ(3),
    "note" TEXT,
    "version" BIGINT NOT NULL,
    "updated_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "customers_pkey" PRIMARY KEY ("id")
);
