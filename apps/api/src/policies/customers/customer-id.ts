import { Param } from '@nestjs/common';
import { fromJsonForm, keySchema } from '@spillway/contracts';
import { z } from 'zod';

const schema = z.string().transform(fromJsonForm).pipe(keySchema);

/** The `:id` of a customer's route. */
export const CustomerId = (): ParameterDecorator => Param('id', { schema });
