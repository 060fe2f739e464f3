import type { Sql } from '../database/sql';

/** These describe running servers and signed-in browsers, which a restored copy does not inherit. */
const NOT_BACKED_UP = [
  '_prisma_migrations',
  'installation',
  'locks',
  'sessions',
  'access_links',
  'sign_in_buckets',
  'ledger_owner',
  'check_secret',
  'check_settlements',
  'check_adjustments',
  'check_replies',
  'check_slots',
  'fleet_replicas',
  'fleet_instances',
  'fleet_declarations',
];

export interface Table {
  name: string;
  columns: { name: string; type: string }[];
}

/** Read from the catalog, so a new feature's tables are backed up with no code here. */
export function tablesToBackUp(sql: Sql): Promise<Table[]> {
  return sql.query(
    `SELECT relname AS name,
            json_agg(json_build_object('name', attname, 'type', format_type(atttypid, atttypmod))
                     ORDER BY attnum) AS columns
     FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
     WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
       AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND relname <> ALL ($1)
     GROUP BY relname ORDER BY relname`,
    [NOT_BACKED_UP],
  );
}
