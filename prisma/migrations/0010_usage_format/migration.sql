-- AlterTable
ALTER TABLE "usage_journal" ADD COLUMN "format" SMALLINT NOT NULL DEFAULT 1;

-- AlterTable
ALTER TABLE "usage_pages" ADD COLUMN "format" SMALLINT NOT NULL DEFAULT 1;
