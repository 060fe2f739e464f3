CREATE TABLE "managed_items" (
    "section" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "policy" TEXT,
    "source" TEXT NOT NULL,
    "fields" TEXT,
    "manages_overrides" BOOLEAN NOT NULL,
    "key_hashes" INTEGER[],
    "version" BIGINT NOT NULL,
    "applied_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "managed_items_pkey" PRIMARY KEY ("section","name")
);
