-- AlterTable
ALTER TABLE "ledger_owner" ADD COLUMN     "is_settled" BOOLEAN NOT NULL DEFAULT true;
