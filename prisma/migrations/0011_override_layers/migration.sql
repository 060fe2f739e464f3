ALTER TABLE "overrides" ADD COLUMN "covers" TEXT, ADD COLUMN "note_only" BOOLEAN;

CREATE TABLE "owed_hashings" (
    "id" BIGSERIAL NOT NULL,
    "policy" TEXT NOT NULL,

    CONSTRAINT "owed_hashings_pkey" PRIMARY KEY ("id")
);

-- Turning secretKeys on used to leave the plain keys from before.
INSERT INTO "owed_hashings" ("policy")
SELECT "name" FROM "policies" WHERE "fields" ->> 'secretKeys' = 'true';
